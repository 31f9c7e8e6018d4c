"""Where each component goes in the image, and in what order."""

import re
from collections.abc import Iterator
from itertools import combinations
from pathlib import PurePosixPath

from imagebuild.errors import Problem, RecipeError
from imagebuild.recipe.stack import Component, File, Stack

APT = "image.apt"
FINAL = "image"
"""The step that completes the stack. Only a user's Dockerfile comes after it."""
_RESERVED_NAMES = {FINAL, "scratch", "context", "base", "builder"}
_RESERVED_FILES = {"build.sh", "install.sh", "check.sh", "source", "out", "patches", "archive"}
_SHARED_FOLDERS = {"/usr", "/usr/local", "/opt", "/etc", "/var", "/tmp", "/lib", "/bin"}


def in_image_order(stack: Stack) -> tuple[Component, ...]:
    """What changes least comes first, as a node pulls a changed layer and all that follow it."""
    prefixes = [each for each in stack.components.values() if each.prefix]
    early = [need for each in prefixes for need in stack.needs_of(each) if not need.prefix]
    wanted = [*early, *sorted(prefixes, key=lambda each: not each.spec.stable)]
    ordered: dict[str, Component] = {}
    for component in (*wanted, *stack.components.values()):
        if component.name not in ordered:
            ordered |= {each.name: each for each in (*stack.needs_of(component), component)}
    return tuple(ordered.values())


def own_prefix(stack: Stack, component: Component) -> str | None:
    """The folder that holds this component alone. One from the base may lie in /usr or in ROCm."""
    shared = component.prefix in _SHARED_FOLDERS or component.prefix == stack.base.rocm_path
    return None if component.from_base and shared else component.prefix


def built_prefixes(stack: Stack) -> dict[str, str]:
    components = stack.components.values()
    return {each.name: each.prefix for each in components if each.prefix and not each.from_base}


def sharing_a_folder(stack: Stack) -> Iterator[tuple[str, str]]:
    """Pairs of components where one's prefix is, or holds, the other's."""
    within: dict[PurePosixPath, list[str]] = {}
    prefixes = {name: PurePosixPath(prefix) for name, prefix in built_prefixes(stack).items()}
    for name, prefix in prefixes.items():
        within.setdefault(prefix, []).append(name)
    for prefix, names in within.items():
        yield from combinations(names, 2)
        for parent in prefix.parents:
            yield from ((outer, name) for outer in within.get(parent, ()) for name in names)


def names(script: str | None, word: str) -> bool:
    """Whether a script mentions a variable or a file. What it does not, stays out of its key."""
    return re.search(rf"(?<![A-Za-z0-9]){re.escape(word)}\b", script or "") is not None


def scripts_of(component: Component) -> list[str | None]:
    checks = (check.run for check in component.spec.checks)
    return [component.build, component.install, component.spec.finish, *checks]


def is_unclaimed(component: Component, file: File) -> bool:
    """Tell whether no script and no check of the component names the file."""
    return not any(names(script, file.name) for script in scripts_of(component))


def gets_file(component: Component, script: str | None, file: File) -> bool:
    """Tell whether a script gets a file. One that only other scripts name stays out of its key."""
    return names(script, "FILES" if is_unclaimed(component, file) else file.name)


def compiles_gpu_code(component: Component) -> bool:
    stated = component.spec.gpu
    return bool(component.build) and (
        names(component.build, "GPU_TARGETS") if stated is None else stated
    )


def check(stack: Stack) -> None:
    """Raises RecipeError if the components cannot be laid out in one image."""
    problems = [p for component in stack.components.values() for p in _problems(stack, component)]
    for pair in sharing_a_folder(stack):
        for one, other in (pair, pair[::-1]):
            component = stack.components[one]
            if any(need.name == other for need in stack.needs_of(component)):
                message = f"{one} needs {other}, and both install into {component.prefix}"
                problems.append(
                    Problem(message, str(component.origin), "Give each its own prefix.")
                )
    for index, check in enumerate(stack.checks):
        if check.each:
            where = str(stack.document.origin_of("checks", index))
            problems.append(
                Problem("only a component's check can have `each`", where, "Remove it.")
            )
    if problems:
        raise RecipeError.of(problems)


def _problems(stack: Stack, component: Component) -> Iterator[Problem]:
    name, where = component.name, str(component.origin)
    if name in _RESERVED_NAMES:
        yield Problem(f"a component cannot be called '{name}'", where, "Choose another name.")
    prefix = "" if component.from_base else component.prefix or ""
    if prefix in _SHARED_FOLDERS or prefix.split("/")[1:2] == ["imagebuild"]:
        yield Problem(
            f"{name} cannot have {prefix} as its prefix: other files lie there",
            where,
            f"Give it a folder of its own, such as /opt/{name}, or make it `kind: system`.",
        )
    if component.spec.gpu and component.build and not stack.gpu_targets:
        yield Problem(
            f"{name} compiles GPU code, and the recipe has no gpu_targets",
            where,
            "Name them, as in `gpu_targets: [gfx942, gfx950]`. They are never detected.",
        )
    taken = set(_RESERVED_FILES)
    if component.spec.finish:
        taken.add("finish.sh")
    for file in component.files:
        if file.name in taken:
            yield Problem(f"{name} cannot have a file called {file.name}", where, "Rename it.")
        taken.add(file.name)
