"""Merging one layer of a recipe over another: maps merge, lists replace, null removes."""

from collections.abc import Iterable, Mapping
from functools import reduce

from imagebuild.recipe.document import Value

_ARCHIVES = frozenset({"url", "file", "path"})
_REFS = frozenset({"tag", "branch", "commit"})
_OF_ONE_ARCHIVE = frozenset({"mirrors", "sha256"})


def merge(lower: Value | None, upper: Value) -> Value:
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
    first, *rest = layers
    return reduce(merge, rest, merge(None, first))


def merge_component(layers: Iterable[Value]) -> Value:
    """As `merge_all`, except that a new source takes away what described the old one."""
    first, *rest = layers
    merged = merge(None, first)
    by_version: dict[str, Value] = {}
    for layer in rest:
        by_version = _following_version(merged) or by_version
        # A version alone, over a fixed ref, asks for that version: it is no new name for the ref.
        is_alone = _text(layer, "version") and not (_ARCHIVES | _REFS) & layer.entries.keys()
        if is_alone and by_version and _REFS & merged.entries.keys():
            merged = Value({**merged.without(_REFS).entries, **by_version}, merged.origin)
        merged = merge(merged.without(_outdated(merged, layer)), layer)
    return merged


def _following_version(component: Value) -> dict[str, Value]:
    keys = (_ARCHIVES | _REFS) & component.entries.keys()
    return {key: component.entries[key] for key in keys if "{version}" in _text(component, key)}


def _outdated(lower: Value, upper: Value) -> set[str]:
    changed = {
        key
        for key, value in upper.entries.items()
        if value.data is not None and (key not in lower.entries or value.text != _text(lower, key))
    }
    had_ref = bool(_REFS & lower.entries.keys())
    outdated: set[str] = set()
    if changed & _ARCHIVES:
        outdated |= _ARCHIVES | _REFS | _OF_ONE_ARCHIVE | ({"subdir"} if had_ref else set())
    if changed & (_REFS | {"git"}):
        outdated |= _ARCHIVES | _OF_ONE_ARCHIVE
    if refs := changed & _REFS:
        outdated |= _REFS
        if not any("{version" in _text(upper, ref) for ref in refs):
            outdated.add("version")
    if "version" in changed:
        outdated.add("sha256")
    return outdated


def _text(mapping: Value, key: str) -> str:
    return (mapping.entries[key].text or "") if key in mapping.entries else ""
