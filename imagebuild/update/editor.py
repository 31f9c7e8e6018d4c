"""Changing one value of a YAML file in place: every other character stays as it was."""

import json
import re
from collections.abc import Iterator
from dataclasses import dataclass, field

import yaml

from imagebuild.update.edit import Edit


@dataclass
class _Node:
    event: yaml.Event
    start: int
    end: int
    """Of its last character that is not blank."""
    entries: dict[str, tuple["_Node", "_Node"]] = field(default_factory=dict)

    @property
    def is_mapping(self) -> bool:
        return isinstance(self.event, yaml.MappingStartEvent)

    @property
    def is_flow(self) -> bool:
        return isinstance(self.event, yaml.CollectionStartEvent) and bool(self.event.flow_style)


def apply(text: str, edit: Edit) -> str:
    """`text` must be a mapping. What the path lacks is added, after the keys that are there."""
    *folders, key = edit.path
    node = _parse(text)
    for depth, name in enumerate(folders):
        if name not in node.entries:
            return _added(text, node, edit.path[depth:], edit.value)
        node = node.entries[name][1]
        if not node.is_mapping:
            return _widened(text, node, edit.path[depth + 1 :], edit)

    rivals = [name for name in edit.replaces if name in node.entries and name != key]
    if rivals and key not in node.entries:
        old = node.entries[rivals[0]][0]
        return apply(text[: old.start] + key + text[old.end :], edit)
    if rivals:
        return apply(_without(text, node, rivals[0]), edit)
    if key not in node.entries:
        return _added(text, node, (key,), edit.value)
    name_node, value = node.entries[key]
    if isinstance(value.event, yaml.CollectionStartEvent):
        return f"{text[: name_node.end]}: {_scalar(edit.value)}{text[value.end :]}"
    return _replaced(text, value, edit.value)


def _parse(text: str) -> _Node:
    events = yaml.parse(text, yaml.SafeLoader)
    roots = (_node(event, events, text) for event in events if isinstance(event, yaml.NodeEvent))
    return next(root for root in roots if root.is_mapping)


def _node(event: yaml.Event, events: Iterator[yaml.Event], text: str) -> _Node:
    assert event.start_mark
    assert event.end_mark
    start = event.start_mark.index
    node = _Node(event, start, start + len(text[start : event.end_mark.index].rstrip()))
    if not isinstance(event, yaml.CollectionStartEvent):
        return node
    held = []
    while not isinstance(inner := next(events), yaml.CollectionEndEvent):
        held.append(_node(inner, events, text))
    assert inner.end_mark
    node.end = inner.end_mark.index if node.is_flow else held[-1].end
    for key, value in zip(held[::2], held[1::2], strict=True) if node.is_mapping else ():
        node.entries[getattr(key.event, "value", "")] = (key, value)
    return node


def _replaced(text: str, node: _Node, value: str) -> str:
    typed = text[node.start : node.end]
    anchor_and_tag = re.match(r"([&!]\S*\s+)*", typed)
    kept = anchor_and_tag[0] if anchor_and_tag and typed else " "
    style = getattr(node.event, "style", None)
    return text[: node.start] + kept + _scalar(value, style) + text[node.end :]


def _widened(text: str, node: _Node, path: tuple[str, ...], edit: Edit) -> str:
    """For `ucx: 1.18.0`, `ucx: *other` and an empty value, where a mapping is needed."""
    typed = text[node.start : node.end]
    if isinstance(node.event, yaml.AliasEvent):
        mapping = f"{{<<: {typed}, {_flow(path, edit.value)}}}"
    elif path == ("version",) and typed:
        return _replaced(text, node, edit.value)
    else:
        mapping = f"{'' if typed else ' '}{{{_flow(path, edit.value)}}}"
    return text[: node.start] + mapping + text[node.end :]


def _added(text: str, mapping: _Node, path: tuple[str, ...], value: str) -> str:
    entries = list(mapping.entries.values())
    if mapping.is_flow:
        at = entries[-1][1].end if entries else mapping.end - 1
        return text[:at] + ", " * bool(entries) + _flow(path, value) + text[at:]
    indent = _column(text, entries[0][0].start)
    nested = re.search(r"(?m)^ +(?=[^\s#-])", text)
    step = len(nested[0]) if nested else 2
    lines = "".join(f"\n{' ' * (indent + step * depth)}{key}:" for depth, key in enumerate(path))
    at = _line_end(text, mapping.end)
    return f"{text[:at]}{lines} {_scalar(value)}{text[at:]}"


def _without(text: str, mapping: _Node, name: str) -> str:
    key, value = mapping.entries[name]
    if mapping.is_flow:
        before, after = text[: key.start], text[value.end :]
        comma = re.match(r"\s*,\s*", after)
        return before + after[comma.end() :] if comma else before.rstrip(" ,") + after
    return text[: key.start - _column(text, key.start)] + text[_line_end(text, value.end) + 1 :]


def _flow(path: tuple[str, ...], value: str) -> str:
    return ": {".join(path) + f": {_scalar(value)}" + "}" * (len(path) - 1)


def _scalar(value: str, style: str | None = None) -> str:
    if style == "'":
        return "'" + value.replace("'", "''") + "'"
    is_plain = re.fullmatch(r"\w([\w./@+:-]*[\w+])?", value, re.ASCII) and value.lower() != "null"
    return value if is_plain and style != '"' else json.dumps(value)


def _column(text: str, index: int) -> int:
    return index - text.rfind("\n", 0, index) - 1


def _line_end(text: str, index: int) -> int:
    return (text + "\n").index("\n", index)
