"""Finding the needs, options and removals in a recipe whose names match nothing."""

import re
from collections.abc import Collection, Iterator, Sequence

from imagebuild.errors import suggestion
from imagebuild.recipe import conditions
from imagebuild.recipe.document import Origin, Value
from imagebuild.recipe.facts import facts_of_stack
from imagebuild.recipe.lint.findings import Finding
from imagebuild.recipe.lint.vocabulary import Vocabulary, intended_name
from imagebuild.recipe.loading.catalog import is_shipped
from imagebuild.recipe.resolving.merged_component import MergedComponent
from imagebuild.recipe.spec import BaseSpec, ComponentSpec, NamingSpec, PublishSpec, RecipeSpec
from imagebuild.recipe.stack import Stack

_KeyPath = tuple[str, ...]

_KEYS: dict[_KeyPath, Collection[str]] = {
    (): {"schema", *RecipeSpec.model_fields},
    ("base",): BaseSpec.model_fields,
    ("publish",): PublishSpec.model_fields,
}
_KEYS_OF_COMPONENT: dict[_KeyPath, Collection[str]] = {
    (): ComponentSpec.model_fields,
    ("naming",): NamingSpec.model_fields,
}


def check_needs(merged: MergedComponent, vocabulary: Vocabulary) -> Iterator[Finding]:
    """Yield a finding for each need that is not the name of a known component."""
    for key in ("needs", "optional_needs"):
        for need in getattr(merged.spec, key):
            if need in vocabulary.components:
                continue
            origin = merged.document.origin_of(key)
            if intended := intended_name(need, vocabulary.components - {merged.name}):
                message = f"{merged.name} needs {need}, which the recipe does not have"
                # A name like openmpi5 or rocm-smi may be no typo: a child recipe may define it.
                is_variant = key == "optional_needs" and (
                    re.fullmatch(rf"{re.escape(intended)}(\d+|[-_].+)", need) is not None
                )
                yield Finding(
                    message, origin, f"Did you mean '{intended}'?", is_error=not is_variant
                )
            elif key == "optional_needs":
                # A recipe that extends this one may define it.
                message = (
                    f"{merged.name}'s optional need {need} is not in the recipe or the catalogue"
                )
                remedy = f"Correct the name, or describe it in recipes/components/{need}/."
                yield Finding(message, origin, remedy, is_error=False)


def check_each_options(stack: Stack) -> Iterator[Finding]:
    """Yield a finding for each check whose `each` option is not a list with values."""
    facts = facts_of_stack(stack)
    for name, component in stack.components.items():
        for index, check in enumerate(component.spec.checks):
            origin = stack.document.origin_of("components", name, "checks", index, "each")
            if not check.each or is_shipped(origin) or not conditions.hold(check.when, facts):
                continue
            value = component.options[check.each]
            subject = f"{name}.{check.each}"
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
                yield Finding(f"{start} not a list", origin, remedy, is_error=False)


def check_removals(vocabulary: Vocabulary) -> Iterator[Finding]:
    """Yield a finding for each `null` that has nothing to remove, or may not be meant."""
    layers = vocabulary.layers
    for index, layer in enumerate(layers):
        for path, value in layer.leaves():
            if value.data is None and not path[-1].endswith("+"):
                yield from _check_removal(path, value, layers[:index], vocabulary)


def _check_removal(
    path: _KeyPath, value: Value, lower_layers: Sequence[Value], vocabulary: Vocabulary
) -> Iterator[Finding]:
    parent, key = path[:-1], path[-1]
    removable = {name for layer in lower_layers for name in layer.entries_at(*parent)}
    valid_keys = _KEYS.get(parent)  # None for a mapping that takes any key, such as `env`.
    if len(parent) > 1 and parent[0] == "components":
        valid_keys = _KEYS_OF_COMPONENT.get(parent[2:])
        if parent[1] in vocabulary.catalog.names:
            entry = vocabulary.catalog.entry(parent[1]).document
            for part in (entry, *entry.items_at("cases")):
                removable.update(part.entries_at(*parent[2:]))
    if parent[2:] in (("options",), ("choices",), ("formats",)):
        valid_keys = removable | _declared_options(parent[1], vocabulary)

    dotted = ".".join(path)
    if parent == ("components",):
        yield from _check_removed_component(key, value, removable, vocabulary)
    elif valid_keys is not None:
        if key not in valid_keys:
            yield Finding(f"unknown key '{dotted}'", value.origin, suggestion(key, valid_keys))
    elif key not in removable:
        advice = 'Delete the line. For an empty value, write "".'
        yield _nothing_to_remove(dotted, value.origin, intended_name(key, removable), advice)


def _declared_options(name: str, vocabulary: Vocabulary) -> set[str]:
    if name not in vocabulary.catalog.names:
        return set()
    return set(vocabulary.catalog.entry(name).document.entries_at("options"))


def _check_removed_component(
    name: str, value: Value, removable: Collection[str], vocabulary: Vocabulary
) -> Iterator[Finding]:
    if name not in removable:
        is_known = name in vocabulary.components
        intended = None if is_known else intended_name(name, {*removable, *_KEYS[()]})
        yield _nothing_to_remove(name, value.origin, intended, f"To add it, write `{name}: {{}}`.")
    elif value.is_blank:
        remedy = f"If that is meant, write `{name}: null`. Otherwise delete the line."
        yield Finding(f"{name} is empty, which removes it", value.origin, remedy, is_error=False)


def _nothing_to_remove(name: str, origin: Origin, intended: str | None, advice: str) -> Finding:
    """Return an error if `name` is a typo of `intended`, or else a warning with `advice`."""
    message = f"{name} is empty, which removes it, but there is none to remove"
    if intended:
        return Finding(message, origin, f"Did you mean '{intended}'?")
    return Finding(message, origin, advice, is_error=False)
