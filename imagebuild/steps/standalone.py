"""The whole stack as one Dockerfile, which needs no imagebuild."""

import json
import re
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import PurePath

from imagebuild import resources
from imagebuild.host.local_path import LocalPath
from imagebuild.pin_types import Pins
from imagebuild.recipe.layout import FINAL
from imagebuild.recipe.source import Download, GitRef, PrivateFile
from imagebuild.recipe.stack import Base, Component, Stack
from imagebuild.steps import derive, manifest
from imagebuild.steps.step import Step
from imagebuild.text.quoting import Code
from imagebuild.text.secrets import without_credentials

Folder = Mapping[str, bytes | LocalPath]
"""Files by their relative path: their content, or what to copy there."""


def render(stack: Stack, pins: Pins) -> Folder:
    """A folder that plain `docker build` builds: the same fragments, behind stages that fetch."""
    folder: dict[str, bytes | LocalPath] = {}
    sections, private = [], []
    labels = manifest.labels(stack, pins)
    in_place = derive.image_steps(stack, pins, manifest.render(stack, pins, {}), labels)
    for step in (*derive.compile_steps(stack), *in_place):
        folder |= step.files
        text = step.fragment + derive.label(step.labels)
        if step.component and step.component.source:
            fetch = _Fetch.of(step.component, pins.sources.get(step.name))
            text = fetch.stage(step.component) + text
            folder |= fetch.files(step.component)
            if fetch.private:
                private.append(Code(fetch.private))
        sections.append((Code(_heading(step)), Code(text)))

    folder["Dockerfile"] = resources.render(
        "standalone",
        title=Code(": ".join(filter(None, (stack.name, stack.description)))),
        private=private,
        has_own=stack.dockerfile is not None,
        base=_pinned(stack.base, pins.base),
        builder=_pinned(stack.builder, pins.builder) if stack.builder else None,
        sections=sections,
    ).encode()
    if private:
        folder["private/.gitignore"] = b"*\n!.gitignore\n"
    return folder


@dataclass(frozen=True)
class _Fetch:
    """How _fetch.sh gets one source."""

    arguments: tuple[str, ...]
    given: tuple[str, str] | None = None
    """What to copy in for it: its path in the context, and its name in the stage."""
    private: str = ""
    """What the user has to put in private/."""

    @classmethod
    def of(cls, component: Component, pin: str | None) -> "_Fetch":
        source, name = component.source, component.name
        match source:
            case Download():
                urls = [u for u in (source.url, *source.mirrors) if u == without_credentials(u)]
                if public := [url for url in urls if url.lower().startswith("http")]:
                    return cls(("download", pin or "unpinned", *public))
                given = (f"private/{name}.archive", "archive")
                return cls(("archive", pin or "unpinned"), given, f"{name}.archive (from {source})")
            case PrivateFile():
                file = PurePath(source.name).name
                return cls(("archive", pin or "unpinned"), (f"private/{file}", "archive"), file)
            case GitRef():
                refs = {"tag": "refs/tags/", "branch": "refs/heads/", "commit": ""}
                wanted = pin or refs[source.kind] + source.ref
                tag = (source.ref,) if source.kind == "tag" else ()
                if re.match(r"(https?|git)://[^/@]+/", source.url):
                    return cls(("git", source.url, wanted, *tag))
                # A path, or a URL that takes credentials: neither can be had inside a build.
                clone = f"git clone --mirror {without_credentials(source.url)} private/{name}.git"
                arguments = ("git", f"{derive.home_of(component)}/git", wanted, *tag)
                return cls(arguments, (f"private/{name}.git", "git"), f"{name}.git ({clone})")
            case LocalPath(is_archive=True):
                return cls(("archive", "unpinned"), (f"components/{name}/source", "archive"))
            case _:
                return cls(("directory",), (f"components/{name}/source", "source"))

    def stage(self, component: Component) -> str:
        home = derive.home_of(component)
        given = self.given and [self.given[0].replace("$", r"\$"), f"{home}/{self.given[1]}"]
        return resources.render(
            "source",
            name=component.name,
            home=home,
            copy_scripts=Code(derive.copy_scripts(home, _FETCH_HELPERS).text),
            patches=bool(component.patches),
            given=Code(json.dumps(given)) if given else None,
            subdir=component.subdir,
            arguments=Code(f"{self.arguments[0]} {derive.wrapped(self.arguments[1:])}".strip()),
        )

    def files(self, component: Component) -> Folder:
        own = f"components/{component.name}"
        files: dict[str, bytes | LocalPath] = {**derive.copy_scripts("", _FETCH_HELPERS).files}
        for number, patch in enumerate(component.patches, 1):
            files[f"{own}/patches/{number:03}-{patch.name}"] = patch.content
        if isinstance(component.source, LocalPath):
            files[f"{own}/source"] = component.source
        return files


_FETCH_HELPERS = ("_fetch.sh", "_apt-install.sh")


def _heading(step: Step) -> str:
    if step.component:
        return f"{step.name} {step.component.release or ''}".strip()
    return "the final image" if step.name == FINAL else f"in place: {step.name}"


def _pinned(base: Base, pin: str | None) -> str:
    return f"{base.image}@{pin}" if pin and not base.image.digest else str(base.image)
