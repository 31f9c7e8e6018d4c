"""Finding the paths that `args` and `env` name in vain: by a placeholder, or by a variable."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from imagebuild.recipe import paths
from imagebuild.recipe.document import Origin, Value
from imagebuild.recipe.lint.findings import Finding
from imagebuild.recipe.lint.vocabulary import Vocabulary, intended_name
from imagebuild.recipe.loading.catalog import is_shipped
from imagebuild.recipe.stack import Component, Stack

# `$$NAME` and `\$NAME` are escaped on purpose, for make or a shell to read later.
_VARIABLE = re.compile(r"(?<![$\\])\$(?:\{(\w+)[^{}]*\}|([A-Za-z_]\w*))", re.ASCII)
_EXPANDED_LATER = re.compile(
    r"ORIGIN|LIB|PLATFORM"  # by the dynamic loader
    r"|(exec_)?prefix|[a-z]+dir|PACKAGE(_[A-Z]+)?"  # by the Makefile that autoconf writes
)
_READ_BY_A_SHELL = {"PS0", "PS1", "PS2", "PS4", "PROMPT_COMMAND", "BASH_ENV", "ENV"}
_ROCM_VARIABLES = {"ROCM_PATH", "ROCM_HOME", "ROCM_DIR", "ROCM_ROOT"}


@dataclass(frozen=True)
class _Text:
    """One item of `args`, or one value of `env`, as it was typed."""

    text: str
    origin: Origin
    owner: Component | None
    variable: str | None = None
    """The variable that it is the value of. None for an item of `args`."""


def check(stack: Stack, vocabulary: Vocabulary) -> Iterator[Finding]:
    """Yield a finding for each `{NAME.prefix}` with no value, and each `$NAME` that stays."""
    for typed in _texts(stack):
        for name in paths.components_named(typed.text):
            yield from _check_prefix(stack, vocabulary, typed, name)
        if not is_shipped(typed.origin):
            yield from _check_variables(stack, typed)


def _texts(stack: Stack) -> Iterator[_Text]:
    yield from _env_of(stack.document, None)
    for name, document in stack.document.entries_at("components").items():
        component = stack.components[name]
        yield from _env_of(document, component)
        args = document.get("args")
        if args and not component.from_base:
            for item in args.as_list:
                yield _Text(item.text or "", item.origin, component)


def _env_of(document: Value, owner: Component | None) -> Iterator[_Text]:
    for variable, value in document.entries_at("env").items():
        yield _Text(value.text or "", value.origin, owner, variable)


def _check_prefix(
    stack: Stack, vocabulary: Vocabulary, typed: _Text, name: str
) -> Iterator[Finding]:
    placeholder = f"{{{name}.prefix}}"
    owner = typed.owner
    origin = owner.origin if owner and is_shipped(typed.origin) else typed.origin
    if name not in stack.components:
        message = f"nothing fills {placeholder}, because the recipe has no {name}"
        is_known = name in vocabulary.components
        intended = None if is_known else intended_name(name, stack.components)
        remedy = f"Add the component. For the text itself, write {{!{name}.prefix}}."
        if intended:
            remedy = f"Did you mean '{intended}'?"
        # A name that is nothing like a component's may be a field of some format string.
        yield Finding(message, origin, remedy, is_error=is_known or intended is not None)
    elif stack.components[name].prefix is None:
        message = f"nothing fills {placeholder}, because {name} is a system component"
        yield Finding(message, origin, "Write the path that it installs to.")
    elif owner and typed.variable is None:
        present = {each.name for each in (owner, *stack.needs_of(owner))}
        if name not in present:
            message = f"{owner.name}'s args name {placeholder}, but its build does not have {name}"
            yield Finding(message, origin, f"Add `needs+: [{name}]` to {owner.name}.")


def _check_variables(stack: Stack, typed: _Text) -> Iterator[Finding]:
    if typed.variable in _READ_BY_A_SHELL:
        return
    own_name = (f"${typed.variable}", f"${{{typed.variable}}}") if typed.variable else ()
    text = ":".join(entry for entry in typed.text.split(":") if entry not in own_name)
    for match in _VARIABLE.finditer(text):
        name = match[1] or match[2]
        if not _EXPANDED_LATER.fullmatch(name):
            place = f"the value of {typed.variable}" if typed.variable else "`args`"
            message = f"{match[0]} is not expanded in {place}, and stays as typed"
            yield Finding(message, typed.origin, _remedy(stack, typed, name), is_error=False)


def _remedy(stack: Stack, typed: _Text, variable: str) -> str:
    if variable == typed.variable:
        return f"For its earlier value, put ${variable} alone between colons, as in /x:${variable}."
    if placeholder := _placeholder_for(stack, typed, variable):
        return f"Write {placeholder} instead."
    return "Write the value itself. For a path, there are {NAME.prefix} and {rocm_path}."


def _placeholder_for(stack: Stack, typed: _Text, variable: str) -> str | None:
    """Return the placeholder that has the value which `variable` has in a script or the image."""
    if variable in _ROCM_VARIABLES:
        return "{rocm_path}"
    if typed.owner and typed.owner.prefix and variable == "PREFIX":
        return f"{{{typed.owner.name}.prefix}}"
    if typed.owner and typed.variable and variable == "VERSION":
        return "{version}"
    for name, component in stack.components.items():
        values = {f"{component.variable}_PREFIX": component.prefix, **component.env, **stack.env}
        if component.prefix and values.get(variable) == component.prefix:
            return f"{{{name}.prefix}}"
    return None
