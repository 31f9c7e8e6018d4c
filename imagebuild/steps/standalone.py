"""The whole stack as one Dockerfile, which builds without imagebuild."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import PurePath

from imagebuild import resources
from imagebuild.host.local_path import LocalPath
from imagebuild.pin_types import Pins
from imagebuild.recipe.layout import FINAL
from imagebuild.recipe.source import Download, GitRef, PrivateFile
from imagebuild.recipe.stack import Base, Component, Stack
from imagebuild.steps import derive, manifest, pip, rendering
from imagebuild.steps.operations import (
    AddFolder,
    AddUserPath,
    From,
    Operation,
    Run,
    SetLabels,
    add_scripts,
    files_of,
)
from imagebuild.steps.step import BASE_STAGE, Step
from imagebuild.text.quoting import Code
from imagebuild.text.secrets import without_credentials

Folder = Mapping[str, bytes | LocalPath]
"""Files by their relative path. Each value is the content, or a local path to copy."""


def render(stack: Stack, pins: Pins) -> Folder:
    """Return a folder for plain `docker build`: every step, and stages that fetch the sources."""
    folder: dict[str, bytes | LocalPath] = {}
    sections = []
    private = []
    labels = manifest.labels(stack, pins)
    in_place = derive.image_steps(stack, pins, manifest.render(stack, pins, {}), labels)
    for step in (*derive.compile_steps(stack, pins), *in_place):
        folder |= step.files
        text = rendering.render([*step.operations, SetLabels(step.labels)])
        if step.pip:
            download_stage = list(pip.download(stack, step.pip, pins))
            text = f"{rendering.render(download_stage)}\n{text}"
            folder |= files_of(download_stage)
        if step.component and step.component.source:
            fetch = _how_to_fetch(step.component, pins.sources.get(step.name))
            source_stage = list(_source_stage(step.component, fetch))
            text = f"{rendering.render(source_stage)}\n{text}"
            folder |= files_of(source_stage)
            folder |= _source_files(step.component)
            if fetch.private:
                private.append(Code(fetch.private))
        sections.append((Code(_heading(step)), Code(text)))

    folder["Dockerfile"] = resources.render(
        "standalone",
        title=Code(f"{stack.name}: {stack.description}" if stack.description else stack.name),
        private=private,
        keeps_user=stack.settings.user is None,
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

    method: str
    arguments: tuple[str, ...] = ()
    copy: AddUserPath | None = None
    """What to copy from the build context first, if the source cannot be downloaded."""
    private: str = ""
    """What the user has to put in private/."""


def _how_to_fetch(component: Component, pin: str | None) -> _Fetch:
    source = component.source
    name = component.name
    home = derive.home_of(component)
    checksum = pin or "unpinned"
    match source:
        case Download():
            public = [url for url in (source.url, *source.mirrors) if _is_public(url)]
            if public:
                return _Fetch("download", (checksum, *public))
            copy = AddUserPath(f"private/{name}.archive", f"{home}/archive")
            return _Fetch("archive", (checksum,), copy, f"{name}.archive (from {source})")
        case PrivateFile():
            file = PurePath(source.name).name
            copy = AddUserPath(f"private/{file}", f"{home}/archive")
            return _Fetch("archive", (checksum,), copy, file)
        case GitRef():
            revision = [pin or source.full_name]
            if source.kind == "tag":
                revision.append(source.ref)
            if re.match(r"(https?|git)://[^/@]+/", source.url):
                return _Fetch("git", (source.url, *revision))
            # A build can reach neither a local path nor a URL that needs credentials.
            clone = f"git clone --mirror {without_credentials(source.url)} private/{name}.git"
            copy = AddUserPath(f"private/{name}.git", f"{home}/git")
            return _Fetch("git", (copy.target, *revision), copy, f"{name}.git ({clone})")
        case LocalPath(is_archive=True):
            copy = AddUserPath(f"components/{name}/source", f"{home}/archive")
            return _Fetch("archive", ("unpinned",), copy)
        case _:
            copy = AddUserPath(f"components/{name}/source", f"{home}/source")
            return _Fetch("directory", (), copy)


def _is_public(url: str) -> bool:
    return url.lower().startswith("http") and url == without_credentials(url)


def _source_stage(component: Component, fetch: _Fetch) -> Iterator[Operation]:
    """Yield the operations of the stage that fetches and patches a component's source."""
    home = derive.home_of(component)
    yield From(BASE_STAGE, f"{component.name}.source")
    yield add_scripts(home, ["_fetch.sh", "_apt-install.sh"])
    if component.patches:
        yield AddFolder(f"components/{component.name}/patches", f"{home}/patches")
    if fetch.copy:
        yield fetch.copy
    yield Run(
        ("bash", f"{home}/_fetch.sh", fetch.method),
        inline_variables={"SUBDIR": component.subdir} if component.subdir else {},
        arguments=fetch.arguments,
    )


def _source_files(component: Component) -> Folder:
    """Return a component's patches, and its source if that is a local path."""
    folder = f"components/{component.name}"
    files: dict[str, bytes | LocalPath] = {}
    for number, patch in enumerate(component.patches, 1):
        files[f"{folder}/patches/{number:03}-{patch.name}"] = patch.content
    if isinstance(component.source, LocalPath):
        files[f"{folder}/source"] = component.source
    return files


def _heading(step: Step) -> str:
    if step.component:
        return f"{step.name} {step.component.release or ''}".strip()
    return "the final image" if step.name == FINAL else f"in place: {step.name}"


def _pinned(base: Base, pin: str | None) -> str:
    return f"{base.image}@{pin}" if pin and not base.image.digest else str(base.image)
