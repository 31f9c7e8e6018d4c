"""Finding the needs, options and removals in a recipe whose names match nothing."""

import re
from collections.abc import Collection, Iterator, Sequence

from imagebuild.errors import suggestion
from imagebuild.recipe import conditions
from imagebuild.recipe.document import Origin, Value
from imagebuild.recipe.lint.findings import Finding
from imagebuild.recipe.lint.vocabulary import Vocabulary, is_shipped, items, slip_of
from imagebuild.recipe.resolving.merged_component import MergedComponent
from imagebuild.recipe.spec import BaseSpec, ComponentSpec, NamingSpec, PublishSpec, RecipeSpec
from imagebuild.recipe.stack import Stack

Path = tuple[str, ...]

_KEYS: dict[Path, Collection[str]] = {
    (): {"schema", *RecipeSpec.model_fields},
    ("base",): BaseSpec.model_fields,
    ("publish",): PublishSpec.model_fields,
}
_KEYS_OF_COMPONENT: dict[Path, Collection[str]] = {
    (): ComponentSpec.model_fields,
    ("naming",): NamingSpec.model_fields,
}


def of_needs(merged: MergedComponent, words: Vocabulary) -> Iterator[Finding]:
    """Yield the needs that no component answers to."""
    for key in ("needs", "optional_needs"):
        for need in getattr(merged.spec, key):
            if need in words.components:
                continue
            origin = merged.document.origin_of(key)
            if near := slip_of(need, words.components - {merged.name}):
                message = f"{merged.name} needs {need}, which the recipe does not have"
                # Such as openmpi5 or rocm-smi, which a recipe that extends this one may define.
                is_variant = key == "optional_needs" and (
                    re.fullmatch(rf"{re.escape(near)}(\d+|[-_].+)", need) is not None
                )
                yield Finding(message, origin, f"Did you mean '{near}'?", is_error=not is_variant)
            elif key == "optional_needs":
                # A recipe that extends this one may define it.
                message = f"{merged.name}'s optional need {need} is in no recipe or catalogue here"
                remedy = f"Correct the name, or describe it in recipes/components/{need}/."
                yield Finding(message, origin, remedy, is_error=False)


def of_each(stack: Stack) -> Iterator[Finding]:
    """Yield the checks whose `each` gives them no list of values to run with."""
    facts = conditions.facts_of_stack(stack)
    for name, component in stack.components.items():
        for index, check in enumerate(component.spec.checks):
            origin = stack.document.origin_of("components", name, "checks", index, "each")
            if not check.each or is_shipped(origin) or not conditions.hold(check.when, facts):
                continue
            value, subject = component.options[check.each], f"{name}.{check.each}"
            start = f"the check '{check.name}' runs for each value of {subject}, which is"
            if isinstance(value, bool):
                remedy = f"Write `when: {{{subject}: true}}` instead."
                yield Finding(f"{start} a switch", origin, remedy)
            elif not "".join(value).strip():
                remedy = f"Give it a value, or give the check `when: {{{subject}: present}}`."
                # Only a default can be empty. The check then waits for a recipe to give values.
                message = f"{start} empty, so it would never run"
                yield Finding(message, origin, remedy, is_error=False)
            elif isinstance(value, str):
                remedy = "Make the option's default a list, or remove `each`."
                yield Finding(f"{start} no list", origin, remedy, is_error=False)


def of_removals(words: Vocabulary) -> Iterator[Finding]:
    """Yield each `null` that has nothing to remove."""
    layers = words.layers
    for index, layer in enumerate(layers):
        for path, value in layer.leaves():
            if value.data is None:
                yield from _removal(path, value, layers[:index], words)


def _removal(
    path: Path, value: Value, lower: Sequence[Value], words: Vocabulary
) -> Iterator[Finding]:
    parent, key = path[:-1], path[-1]
    mappings = [layer.get(*parent) for layer in lower]
    keys = _KEYS.get(parent)
    if len(parent) > 1 and parent[0] == "components":
        keys = _KEYS_OF_COMPONENT.get(parent[2:])
        if parent[1] in words.catalog.names:
            entry = words.catalog.entry(parent[1]).document
            mappings += [part.get(*parent[2:]) for part in (entry, *items(entry.get("cases")))]
    there = {name for mapping in mappings if mapping for name in mapping.entries}
    if parent[2:] in (("options",), ("choices",), ("formats",)):
        keys = there | _declared_options(parent[1], words)

    if parent == ("components",):
        yield from _removed_component(key, value, there, words)
    elif keys is not None:
        if key not in keys:
            yield Finding(f"unknown key '{'.'.join(path)}'", value.origin, suggestion(key, keys))
    elif key not in there:
        yield _nothing_to_remove(".".join(path), value.origin, slip_of(key, there))


def _declared_options(name: str, words: Vocabulary) -> set[str]:
    if name not in words.catalog.names:
        return set()
    options = words.catalog.entry(name).document.get("options")
    return set(options.entries) if options else set()


def _removed_component(
    name: str, value: Value, there: Collection[str], words: Vocabulary
) -> Iterator[Finding]:
    if name in there:
        if value.is_blank:
            remedy = f"If that is meant, write `{name}: null`. Otherwise delete the line."
            message = f"{name} is empty, which removes it"
            yield Finding(message, value.origin, remedy, is_error=False)
    elif name not in words.components and (near := slip_of(name, {*there, *_KEYS[()]})):
        yield _nothing_to_remove(name, value.origin, near)
    else:
        message = f"{name} is empty, which removes it, but there is none to remove"
        yield Finding(message, value.origin, f"To add it, write `{name}: {{}}`.", is_error=False)


def _nothing_to_remove(name: str, origin: Origin, near: str | None) -> Finding:
    message = f"{name} is empty, which removes it, but there is none to remove"
    if near:
        return Finding(message, origin, f"Did you mean '{near}'?")
    remedy = 'Delete the line. For an empty value, write "".'
    return Finding(message, origin, remedy, is_error=False)
