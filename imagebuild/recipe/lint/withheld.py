"""Warnings about what a build may read and will not get.

A script gets GPU_TARGETS, a need's NAME_OUT and its `files` only if its own text names them, so
that its key holds nothing else. A Makefile or a helper that reads one of them finds nothing.
"""

import re
from collections.abc import Callable, Collection, Iterator

from imagebuild.host.local_path import LocalPath
from imagebuild.recipe import layout
from imagebuild.recipe.lint import mentions
from imagebuild.recipe.lint.findings import Finding
from imagebuild.recipe.lint.mentions import Mentions
from imagebuild.recipe.lint.vocabulary import is_shipped
from imagebuild.recipe.stack import Component, File, Stack

Search = Callable[[LocalPath, Collection[str]], Mentions]

_TARGETS = "GPU_TARGETS"
# A script that only copies files cannot pass a variable on to its source.
_RUNS_THE_SOURCE = re.compile(
    r"(?<![\w.-])(\w*make|ninja|meson|scons|bazel\w*|cargo|go|pip[\d.]*|uv|python[\d.]*|perl|conda"
    r"|spack|npm|just|hipcc|debuild|dpkg-buildpackage|rpmbuild|bash|sh|source|configure)(?![\w-])"
    r"|\.(sh|py)\b|(^|[;&|(])[ \t]*(\w+=\S*[ \t]+)*(\.[ /]|[\w\"$-]+/)",
    re.MULTILINE,
)


def check(
    stack: Stack, component: Component, search: Search, *, is_known: bool
) -> Iterator[Finding]:
    """Yield a component's warnings. `is_known` says that imagebuild ships its build script."""
    if component.from_base:
        return
    outputs = _withheld_outputs(stack, component)
    files = [file.name for file in _withheld_files(stack, component, component.build)]
    lacks_targets = bool(stack.gpu_targets) and component.spec.gpu is None
    lacks_targets = lacks_targets and not layout.compiles_gpu_code(component)
    words = {*outputs, *files}
    if lacks_targets:
        words.add(_TARGETS)
    if component.build and words:
        seen = _read_by_build(component, {*words, "FILES"}, search, is_known=is_known)
        if lacks_targets:
            yield from _about_targets(stack, component, seen)
        yield from _about_outputs(component, outputs, seen)
        yield from _about_files(component, "build", files, seen)
    if component.install:
        files = [file.name for file in _withheld_files(stack, component, component.install)]
        helpers = [
            file for file in component.files if layout.gets_file(component, component.install, file)
        ]
        seen = Mentions(_in_files(helpers, {*files, "FILES"}), is_complete=True)
        yield from _about_files(component, "install", files, seen)
    yield from _about_unused_files(stack, component)


def _read_by_build(
    component: Component, words: Collection[str], search: Search, *, is_known: bool
) -> Mentions:
    helpers = [
        file
        for file in component.files
        if layout.names(component.build, file.name) or layout.is_unclaimed(component, file)
    ]
    found = _in_files([*component.patches, *helpers], words)
    if not isinstance(component.source, LocalPath):
        return Mentions(found, is_complete=is_known or component.source is None)
    in_source = search(component.source, words)
    return Mentions(found | in_source.files, is_complete=is_known or in_source.is_complete)


def _about_targets(stack: Stack, component: Component, seen: Mentions) -> Iterator[Finding]:
    name = component.name
    if reader := _reader(seen, _TARGETS):
        message = f"{name}'s {reader} mentions {_TARGETS}, which its build does not get"
    elif not seen.is_complete and _RUNS_THE_SOURCE.search(component.build or ""):
        message = f"{name}'s build does not get {_TARGETS}, and its source may read it"
    else:
        return
    origin = stack.document.origin_of("components", name, "build")
    remedy = "Add `gpu: true` if it compiles GPU code, and `gpu: false` if it does not."
    yield Finding(f"{message}: that takes `gpu: true`", origin, remedy, is_error=False)


def _about_outputs(component: Component, outputs: list[str], seen: Mentions) -> Iterator[Finding]:
    for variable in outputs:
        if reader := _reader(seen, variable):
            message = (
                f"{component.name}'s {reader} mentions {variable}, which its build does not get"
            )
            remedy = f"Name ${variable} in `build`; a comment will do."
            yield Finding(message, component.origin, remedy, is_error=False)


def _about_files(
    component: Component, half: str, files: list[str], seen: Mentions
) -> Iterator[Finding]:
    for file in files:
        if reader := _reader(seen, file, "FILES"):
            message = f"{component.name}'s {reader} mentions {file}, which its {half} does not get"
            remedy = f"Name $FILES/{file} in `{half}`; a comment will do."
            yield Finding(message, component.origin, remedy, is_error=False)


def _about_unused_files(stack: Stack, component: Component) -> Iterator[Finding]:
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
    needs = stack.needs_of(component)
    kept = (need for need in needs if need.spec.build_output and need.build and need.prefix)
    variables = (f"{need.variable}_OUT" for need in kept)
    return [variable for variable in variables if not layout.names(component.build, variable)]


def _withheld_files(stack: Stack, component: Component, script: str | None) -> list[File]:
    origin = stack.document.origin_of("components", component.name, "files")
    if is_shipped(origin):
        return []
    return [file for file in component.files if not layout.gets_file(component, script, file)]


def _in_files(files: Collection[File], words: Collection[str]) -> dict[str, set[str]]:
    return {file.name: mentions.in_content(file.content, words) for file in files}


def _reader(seen: Mentions, *words: str) -> str | None:
    return next((name for name, found in seen.files.items() if found.issuperset(words)), None)
