"""The variables that scripts get, and those that an image keeps."""

from collections.abc import Iterable, Mapping

from imagebuild.oci.layers import EPOCH
from imagebuild.recipe import layout
from imagebuild.recipe.stack import Component, Option, Stack
from imagebuild.text.quoting import Code, for_dockerfile

FIXED_DATE = {"SOURCE_DATE_EPOCH": str(EPOCH)}
"""Every script of a step gets this, so that compilers and archivers write no other date."""

_SEARCH_PATHS = {"PATH": "bin", "LD_LIBRARY_PATH": "lib"}


def for_script(stack: Stack, component: Component) -> dict[str, str]:
    """Return the variables that a component's build script, install script and checks all get."""
    variables = {"PREFIX": component.prefix} if component.prefix else {}
    variables |= {"VERSION": component.version or "", "ROCM_PATH": stack.base.rocm_path}
    return variables | prefixes(stack.needs_of(component))


def gpu_targets(stack: Stack, component: Component, script: str | None) -> dict[str, str]:
    """Return the variables from which _gpu-targets.sh decides which targets a script sees."""
    gets_them = layout.gets_gpu_targets(component, script)
    variables = {"GPU_TARGETS": ";".join(stack.gpu_targets) if gets_them else "none"}
    needs = stack.needs_of(component)
    if own := [name for need in needs for name, text in need.env.items() if "gfx" in text]:
        variables["OWN_VARIABLES"] = " ".join(own)
    return variables


def options(component: Component) -> dict[str, str]:
    """Return each of a component's options as a variable, such as OPTION_MIN_BYTES."""
    return {option_variable(name): _as_text(value) for name, value in component.options.items()}


def option_variable(option: str) -> str:
    return "OPTION_" + option.upper().replace("-", "_")


def _as_text(option: Option) -> str:
    if isinstance(option, bool):
        return str(option).lower()
    return option if isinstance(option, str) else " ".join(option)


def prefixes(components: Iterable[Component]) -> dict[str, str]:
    """Return a variable such as UCX_PREFIX for each component that has a prefix."""
    return {f"{each.variable}_PREFIX": each.prefix for each in components if each.prefix}


def changes(stack: Stack, components: Iterable[Component]) -> list[Mapping[str, str]]:
    """Return the changes that the components make to the image's variables, in order."""
    found: list[Mapping[str, str]] = []
    for component in components:
        if prefix := layout.own_prefix(stack, component):
            found.append({name: f"{prefix}/{folder}" for name, folder in _SEARCH_PATHS.items()})
        found.append(component.env)
    return found


def assignments(changes: Iterable[Mapping[str, str]]) -> list[Code]:
    """Return the words of one ENV instruction that makes all of `changes`.

    Values are literal text, with one exception: between colons, the variable's own name (as in
    `/x:$PYTHONPATH`) stands for its value so far. A PATH or LD_LIBRARY_PATH that does not name
    itself is put ahead of its value so far.
    """
    values = _combined(changes)
    return [Code(f"{name}={_value(name, entries)}") for name, entries in values.items()]


def applied(changes: Iterable[Mapping[str, str]], variables: Mapping[str, str]) -> dict[str, str]:
    """Return an image's variables as they are after the ENV instruction of `assignments`."""
    result = dict(variables)
    for name, entries in _combined(changes).items():
        if None in entries:
            position = entries.index(None)
            entries = [*entries[:position], variables.get(name), *entries[position:]]
            result[name] = ":".join(filter(None, entries))
        else:
            result[name] = ":".join(entry or "" for entry in entries)
    return result


def _combined(changes: Iterable[Mapping[str, str]]) -> dict[str, list[str | None]]:
    """Return each variable's entries. None stands for the value that the image had."""
    values: dict[str, list[str | None]] = {}
    for change in changes:
        for name, text in change.items():
            values[name] = _entries(name, text, values.get(name, [None]))
    return values


def _entries(name: str, text: str, so_far: list[str | None]) -> list[str | None]:
    """Split a value at its colons, and put `so_far` where it names the variable itself."""
    references = {f"${name}", f"${{{name}}}"}
    written = text.split(":")
    entries: list[str | None] = []
    for entry in written:
        if entry in references:
            entries += so_far
        else:
            entries.append(entry)
    if name in _SEARCH_PATHS and references.isdisjoint(written):
        entries += so_far
    return entries


def _value(name: str, entries: list[str | None]) -> str:
    """Join the entries as an ENV value, in which None becomes the image's earlier value."""
    if None not in entries:
        return for_dockerfile(":".join(entry or "" for entry in entries))
    position = entries.index(None)
    # An empty entry in a search path means the current directory, so none may be left.
    before = ":".join(filter(None, entries[:position]))
    after = ":".join(filter(None, entries[position:]))
    if before:
        rest = for_dockerfile(f":{after}") if after else ""
        return f"{for_dockerfile(before)}${{{name}:+:${name}}}{rest}"
    return f"${{{name}:+${name}:}}{for_dockerfile(after)}" if after else f"${name}"
