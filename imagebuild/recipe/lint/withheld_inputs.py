"""Finding inputs that a build seems to read, although its script does not name them.

A script receives GPU_TARGETS, a need's NAME_OUT and its `files` only if its own text names them.
That keeps unused inputs out of its key. But a Makefile or a helper script may read them too. A
build that lacks a file or a folder fails, so a warning is enough. One that lacks the targets would
compile for other GPUs, so it is given those.
"""

import re
from collections.abc import Collection, Iterable, Iterator
from dataclasses import replace

from imagebuild.host.content import Content
from imagebuild.recipe import layout
from imagebuild.recipe.document import Origin
from imagebuild.recipe.lint import mentions
from imagebuild.recipe.lint.findings import Finding
from imagebuild.recipe.lint.mentions import Mentions
from imagebuild.recipe.loading.catalog import is_shipped
from imagebuild.recipe.resolving.merged_component import MergedComponent
from imagebuild.recipe.stack import Component, File, Stack
from imagebuild.sources.kinds.path import LocalSource

_TARGETS = "GPU_TARGETS"
# Matches a script that runs a program which could read a variable, and not one that only copies.
_RUNS_THE_SOURCE = re.compile(
    r"(?<![\w.-])(\w*make|ninja|meson|scons|bazel\w*|cargo|go|pip[\d.]*|uv|python[\d.]*|perl|conda"
    r"|spack|npm|just|hipcc|debuild|dpkg-buildpackage|rpmbuild|bash|sh|source|configure)(?![\w-])"
    r"|\.(sh|py)\b|(^|[;&|(])[ \t]*(\w+=\S*[ \t]+)*(\.[ /]|[\w\"$-]+/)",
    re.MULTILINE,
)


def with_targets_where_read(stack: Stack, merged: Iterable[MergedComponent]) -> Stack:
    """Return the stack with `gpu: true` on each component whose source may read GPU_TARGETS."""
    components = dict(stack.components)
    for each in merged:
        component = components[each.name]
        is_open = component.build and component.spec.gpu is None and stack.gpu_targets
        if (
            is_open
            and not layout.compiles_gpu_code(component)
            and _may_read_targets(component, each)
        ):
            spec = component.spec.model_copy(update={"gpu": True})
            components[each.name] = replace(component, spec=spec)
    return replace(stack, components=components)


def _may_read_targets(component: Component, merged: MergedComponent) -> bool:
    seen = _search_build_inputs(component, component.files, {_TARGETS})
    if _file_mentioning(seen, _TARGETS):
        return True
    # A shipped script is known to name all that its source reads.
    is_certain = seen.is_complete or _has_shipped_build(merged)
    return not is_certain and _RUNS_THE_SOURCE.search(component.build or "") is not None


def check(stack: Stack, merged: MergedComponent) -> Iterator[Finding]:
    """Yield a warning for each input that a component's scripts seem to need but do not get."""
    component = stack.components[merged.name]
    if component.from_base:
        return
    if component.build:
        yield from _check_build(stack, component)
    if component.install:
        yield from _check_install(stack, component)
    yield from _unused_file_warnings(stack, component)


def _has_shipped_build(merged: MergedComponent) -> bool:
    script = merged.entry.scripts.get("build") if merged.entry else None
    return script is not None and merged.spec.build is None and is_shipped(Origin(script.file))


def _check_build(stack: Stack, component: Component) -> Iterator[Finding]:
    outputs = _withheld_outputs(stack, component)
    files = _withheld_files(stack, component, component.build)
    withheld = {*outputs, *files}
    if not withheld:
        return
    seen = _search_build_inputs(component, _small_files(component), {*withheld, "FILES"})
    yield from _output_warnings(component, outputs, seen)
    yield from _file_warnings(component, "build", files, seen)


def _check_install(stack: Stack, component: Component) -> Iterator[Finding]:
    files = _withheld_files(stack, component, component.install)
    small = _small_files(component)
    helpers = [file for file in small if layout.gets_file(component, component.install, file)]
    seen = Mentions(_search_files(helpers, {*files, "FILES"}), is_complete=True)
    yield from _file_warnings(component, "install", files, seen)


def _small_files(component: Component) -> list[File[Content]]:
    """Return the files to search for a warning. A large one is data, and slow to search."""
    return [file for file in component.files if isinstance(file.content, bytes)]


def _search_build_inputs(
    component: Component, files: Iterable[File[Content]], words: Collection[str]
) -> Mentions:
    """Search the component's patches, its helpers among `files` and its local source."""
    helpers = [
        file
        for file in files
        if layout.names(component.build, file.name) or layout.is_unclaimed(component, file)
    ]
    found = _search_files([*component.patches, *helpers], words)
    if not isinstance(component.source, LocalSource):
        return Mentions(found, is_complete=component.source is None)
    in_source = mentions.search(component.source, words)
    return Mentions(found | in_source.files, in_source.is_complete)


def _output_warnings(component: Component, outputs: list[str], seen: Mentions) -> Iterator[Finding]:
    for variable in outputs:
        if reader := _file_mentioning(seen, variable):
            message = (
                f"{component.name}'s {reader} mentions {variable}, which its build does not get"
            )
            remedy = f"Name ${variable} in `build`; a comment will do."
            yield Finding(message, component.origin, remedy, is_error=False)


def _file_warnings(
    component: Component, script_key: str, files: list[str], seen: Mentions
) -> Iterator[Finding]:
    for file in files:
        if reader := _file_mentioning(seen, file, "FILES"):
            message = (
                f"{component.name}'s {reader} mentions {file}, which its {script_key} does not get"
            )
            remedy = f"Name $FILES/{file} in `{script_key}`; a comment will do."
            yield Finding(message, component.origin, remedy, is_error=False)


def _unused_file_warnings(stack: Stack, component: Component) -> Iterator[Finding]:
    if any(layout.names(script, "FILES") for script in layout.scripts_of(component)):
        return
    for index, file in enumerate(component.files):
        origin = stack.document.origin_of("components", component.name, "files", index)
        if not is_shipped(origin) and layout.is_unclaimed(component, file):
            message = (
                f"no script of {component.name} names {file.name}, so its build does not get it"
            )
            remedy = f"Name $FILES/{file.name} in `build` or `install`, or take it out of `files`."
            yield Finding(message, origin, remedy, is_error=False)


def _withheld_outputs(stack: Stack, component: Component) -> list[str]:
    """Return the NAME_OUT variables that the build could get, but does not name."""
    needs = stack.needs_of(component)
    kept = (need for need in needs if need.spec.build_output and need.build and need.prefix)
    variables = (f"{need.variable}_OUT" for need in kept)
    return [variable for variable in variables if not layout.names(component.build, variable)]


def _withheld_files(stack: Stack, component: Component, script: str | None) -> list[str]:
    """Return the names of the user's `files` that `script` does not get."""
    origin = stack.document.origin_of("components", component.name, "files")
    if is_shipped(origin):
        return []
    return [file.name for file in component.files if not layout.gets_file(component, script, file)]


def _search_files(files: Collection[File[Content]], words: Collection[str]) -> dict[str, set[str]]:
    return {file.name: mentions.in_content(file.content, words) for file in files}


def _file_mentioning(seen: Mentions, *words: str) -> str | None:
    """Return the first file that mentions all of `words`, if any does."""
    return next((name for name, found in seen.files.items() if found.issuperset(words)), None)
