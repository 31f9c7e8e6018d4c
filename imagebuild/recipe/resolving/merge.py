"""Merging the layers of a recipe: maps merge, lists replace, `KEY+` adds, and null removes."""

from collections.abc import Iterable, Mapping

from imagebuild.errors import RecipeError
from imagebuild.recipe.document import Value
from imagebuild.recipe.source import CHOOSING_KEYS, SOURCE_KEYS
from imagebuild.sources.git_ref import REF_KINDS

_REFS = frozenset(REF_KINDS)
_ARCHIVES = frozenset(CHOOSING_KEYS) - _REFS
# `git` stays beside another source, because its tags name the versions.
_ARCHIVE_DETAILS = frozenset(SOURCE_KEYS) - _ARCHIVES - _REFS - {"git"}
# These mappings hold only text, so a + in one of their keys is part of the key.
_MAPS_OF_TEXT = frozenset({"env", "labels", "same_as"})


def merge(
    lower: Value | None, upper: Value, defaults: Value | None = None, *, name: str = ""
) -> Value:
    """Return `upper` merged over `lower`. `name` is the key that both are the value of.

    `defaults` has the lists that `KEY+` adds to where `lower` has none.
    """
    if not isinstance(upper.data, Mapping):
        return upper
    entries = dict(lower.entries) if lower else {}
    additions = {}
    for key, value in upper.data.items():
        if _is_addition(key, name, entries):
            additions[key.removesuffix("+")] = value
        elif value.data is None:
            entries.pop(key, None)
        else:
            entries[key] = merge(entries.get(key), value, defaults and defaults.get(key), name=key)
    for key, value in additions.items():
        if value.data is not None:
            default = defaults and defaults.get(key)
            entries[key] = _extended(key, entries.get(key, default), value)
    return Value(entries, upper.origin)


def _is_addition(key: str, parent: str, inherited: Mapping[str, Value]) -> bool:
    if parent == "matrix":
        # With no such axis to add to, `ucx.args+` is itself an axis, and each value is added.
        return key.endswith("+") and key.removesuffix("+") in inherited
    return key.endswith("+") and parent not in _MAPS_OF_TEXT


def _extended(key: str, inherited: Value | None, addition: Value) -> Value:
    """Return the inherited list followed by the added items, each with its own origin."""
    parts = [inherited, addition] if inherited else [addition]
    if any(isinstance(part.data, Mapping) for part in parts):
        remedy = f"Write `{key}+: [ITEM, ...]` for a list. A mapping merges without the +."
        message = f"`{key}+` can only add a list to a list"
        raise RecipeError(message, where=addition.origin, remedy=remedy)
    return Value(tuple(item for part in parts for item in part.as_list), addition.origin)


def merge_all(layers: Iterable[Value], defaults: Value | None = None) -> Value:
    """Merge each layer over those before it."""
    first, *rest = layers
    merged = merge(None, first, defaults)
    for layer in rest:
        merged = merge(merged, layer, defaults)
    return merged


def merge_component(layers: Iterable[Value]) -> Value:
    """Merge like `merge_all`, but let a new source remove the keys that described the old one."""
    first, *rest = layers
    merged = merge(None, first)
    # A null gives an option its default again, so that is what a later addition adds to.
    defaults = merged.without(merged.entries.keys() - {"options"})
    templates: dict[str, Value] = {}
    for layer in rest:
        templates = _source_templates(merged) or templates
        # A layer that gives only a version wants the source of that version. So a fixed tag,
        # branch or commit gives way to the last source that had {version} in it.
        names_source = (_ARCHIVES | _REFS) & layer.entries.keys()
        gives_only_version = _text(layer, "version") and not names_source
        if gives_only_version and templates and _REFS & merged.entries.keys():
            merged = Value({**merged.without(_REFS).entries, **templates}, merged.origin)
        merged = merge(merged.without(_superseded_keys(merged, layer)), layer, defaults)
    return merged


def _source_templates(component: Value) -> dict[str, Value]:
    """Return the component's source keys that have {version} in their value."""
    keys = (_ARCHIVES | _REFS) & component.entries.keys()
    return {key: component.entries[key] for key in keys if "{version}" in _text(component, key)}


def _superseded_keys(lower: Value, upper: Value) -> set[str]:
    """Return the keys of `lower` that no longer apply if `upper` changes the source or `build`."""
    changed = {
        key
        for key, value in upper.entries.items()
        if value.data is not None and (key not in lower.entries or value.text != _text(lower, key))
    }
    superseded: set[str] = set()
    if changed & _ARCHIVES:
        superseded |= _ARCHIVES | _REFS | _ARCHIVE_DETAILS
        if _REFS & lower.entries.keys():
            superseded.add("subdir")
    if changed & (_REFS | {"git"}):
        superseded |= _ARCHIVES | _ARCHIVE_DETAILS
    if refs := changed & _REFS:
        superseded |= _REFS
        if not any("{version" in _text(upper, ref) for ref in refs):
            superseded.add("version")
    if "version" in changed:
        superseded.add("sha256")
    if "build" in changed:
        superseded.add("rebuild")
    return superseded


def _text(mapping: Value, key: str) -> str:
    return mapping.text_at(key) or ""
