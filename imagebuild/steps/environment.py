"""The variables that scripts get, and those that an image keeps."""

from collections.abc import Iterable, Mapping

from imagebuild.recipe import layout
from imagebuild.recipe.stack import Component, Option, Stack
from imagebuild.text.quoting import Code, for_dockerfile

_SEARCH_PATHS = {"PATH": "bin", "LD_LIBRARY_PATH": "lib"}


def for_script(stack: Stack, component: Component) -> dict[str, str]:
    """What a component's build, install and checks are all told."""
    variables = {"PREFIX": component.prefix} if component.prefix else {}
    variables |= {"VERSION": component.version or "", "ROCM_PATH": stack.base.rocm_path}
    return variables | prefixes(stack.needs_of(component))


def options(component: Component) -> dict[str, str]:
    """Give each of a component's options as a variable, such as OPTION_MIN_BYTES."""
    return {option_variable(name): _as_text(value) for name, value in component.options.items()}


def option_variable(option: str) -> str:
    return "OPTION_" + option.upper().replace("-", "_")


def _as_text(option: Option) -> str:
    if isinstance(option, bool):
        return str(option).lower()
    return option if isinstance(option, str) else " ".join(option)


def prefixes(components: Iterable[Component]) -> dict[str, str]:
    return {f"{each.variable}_PREFIX": each.prefix for each in components if each.prefix}


def changes(stack: Stack, components: Iterable[Component]) -> list[Mapping[str, str]]:
    """What each of `components` does to the image's variables, in order."""
    found: list[Mapping[str, str]] = []
    for component in components:
        if prefix := layout.own_prefix(stack, component):
            found.append({name: f"{prefix}/{folder}" for name, folder in _SEARCH_PATHS.items()})
        found.append(component.env)
    return found


def assignments(changes: Iterable[Mapping[str, str]]) -> list[Code]:
    """The words of one ENV instruction that makes all of `changes`.

    Values are text. The one exception: between colons, a variable's own name (`/x:$PYTHONPATH`)
    stands for its value so far. A search path that does not say so goes ahead of that value.
    """
    values: dict[str, list[str | None]] = {}  # None is what the image had before
    for change in changes:
        for name, text in change.items():
            own_name = (f"${name}", f"${{{name}}}")
            entries = text.split(":")
            if name in _SEARCH_PATHS and not set(own_name) & set(entries):
                entries.append(own_name[0])
            so_far = values.get(name, [None])
            values[name] = [
                part for entry in entries for part in (so_far if entry in own_name else [entry])
            ]
    return [Code(f"{name}={_value(name, entries)}") for name, entries in values.items()]


def _value(name: str, entries: list[str | None]) -> str:
    if None not in entries:
        return for_dockerfile(":".join(entry or "" for entry in entries))
    position = entries.index(None)
    # An empty entry in a search path means the current directory, so none may be left.
    before, after = (
        ":".join(filter(None, part)) for part in (entries[:position], entries[position:])
    )
    if before:
        rest = for_dockerfile(f":{after}") if after else ""
        return f"{for_dockerfile(before)}${{{name}:+:${name}}}{rest}"
    return f"${{{name}:+${name}:}}{for_dockerfile(after)}" if after else f"${name}"
