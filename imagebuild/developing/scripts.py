"""The files that tell a kept tree's container what to run. scripts/dev.sh reads them."""

import re
import shlex
from collections.abc import Iterable, Mapping
from hashlib import sha256

from imagebuild import resources
from imagebuild.host.content import Content, in_key
from imagebuild.recipe import layout
from imagebuild.recipe.stack import Component
from imagebuild.steps.derive import home_of

WORK = "/imagebuild"
FOLDER = f"{WORK}/.dev"
MAIN = f"{FOLDER}/dev.sh"
START_OVER = 211
"""The exit status with which dev.sh asks for a new tree. Its last line says why."""

_BUILD_FILE = re.compile(r"(?i)makefile[^/]*$|CMakeLists\.txt$|meson\.build$|\.(mk|am|cmake)$")
_OF_AN_EDITOR = re.compile(r"(^|/)(\.[^/]+\.sw[a-p]|\.?#[^/]+|[^/]+~)$")


def of_component(component: Component) -> dict[str, Content]:
    """Return the scripts that compile the component, by their paths in the container."""
    home, spec = home_of(component), component.spec
    helpers = ("dev.sh", "dev-files.sh", "dev-prepared.sh")
    files: dict[str, Content] = {f"{FOLDER}/{name}": resources.script(name) for name in helpers}
    build, prepare = component.build or "", (spec.prepare or "").rstrip()
    if prepare:
        build = build.replace(f"{prepare}\n\n", "", 1)
        prepare += f"\nbash {FOLDER}/dev-prepared.sh\n"
        files[f"{FOLDER}/prepares"] = b""
    # A `rebuild` may call these two.
    files[f"{home}/build.sh"] = build.encode()
    files[f"{home}/_remake.sh"] = resources.script("dev-remake.sh")
    files[f"{home}/.build.sh"] = f"{prepare}{build}".encode()
    files[f"{home}/.rebuild.sh"] = f"{prepare}{spec.rebuild or ''}".encode()
    named = (file for file in component.files if layout.names(spec.rebuild, file.name))
    return files | {f"{home}/{file.name}": file.content for file in named}


def digest(files: Mapping[str, Content]) -> str:
    return sha256(repr({name: in_key(each) for name, each in files.items()}).encode()).hexdigest()


def settings(values: Mapping[str, object]) -> dict[str, bytes]:
    """Return the file that gives dev.sh the values of one run."""
    lines = (f"{name}={shlex.quote(str(value))}\n" for name, value in values.items())
    return {f"{FOLDER}/settings.sh": "".join(lines).encode()}


def may_uninstall(changed: Iterable[str], present: Mapping[str, str]) -> bool:
    """Tell whether these edits could end the installation of a file, which must then go."""
    names = (name for name in changed if not _OF_AN_EDITOR.search(name))
    return any(name not in present or _BUILD_FILE.search(name) for name in names)
