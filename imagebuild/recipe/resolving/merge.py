"""Merging one layer of a recipe over another: maps merge, lists replace, null removes."""

from collections.abc import Iterable, Mapping
from functools import reduce

from imagebuild.recipe.document import Value

_ARCHIVES = frozenset({"url", "file", "path"})
_REFS = frozenset({"tag", "branch", "commit"})
_ARCHIVE_DETAILS = frozenset({"mirrors", "sha256"})


def merge(lower: Value | None, upper: Value) -> Value:
    """Return `upper` merged over `lower`."""
    if not isinstance(upper.data, Mapping):
        return upper
    entries = dict(lower.entries) if lower else {}
    for key, value in upper.data.items():
        if value.data is None:
            entries.pop(key, None)
        else:
            entries[key] = merge(entries.get(key), value)
    return Value(entries, upper.origin)


def merge_all(layers: Iterable[Value]) -> Value:
    """Merge each layer over those before it."""
    first, *rest = layers
    return reduce(merge, rest, merge(None, first))


def merge_component(layers: Iterable[Value]) -> Value:
    """Merge like `merge_all`, but let a new source remove the keys that described the old one."""
    first, *rest = layers
    merged = merge(None, first)
    templates: dict[str, Value] = {}
    for layer in rest:
        templates = _source_templates(merged) or templates
        # A layer that gives only a version wants the source of that version. So a fixed tag,
        # branch or commit gives way to the last source that had {version} in it.
        names_source = (_ARCHIVES | _REFS) & layer.entries.keys()
        gives_only_version = _text(layer, "version") and not names_source
        if gives_only_version and templates and _REFS & merged.entries.keys():
            merged = Value({**merged.without(_REFS).entries, **templates}, merged.origin)
        merged = merge(merged.without(_superseded_keys(merged, layer)), layer)
    return merged


def _source_templates(component: Value) -> dict[str, Value]:
    """Return the component's source keys that have {version} in their value."""
    keys = (_ARCHIVES | _REFS) & component.entries.keys()
    return {key: component.entries[key] for key in keys if "{version}" in _text(component, key)}


def _superseded_keys(lower: Value, upper: Value) -> set[str]:
    """Return the keys of `lower` that no longer apply once `upper` changes the source."""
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
    return superseded


def _text(mapping: Value, key: str) -> str:
    return mapping.text_at(key) or ""
