"""Writing YAML as a person would: short lists on one line, scripts as blocks, and comments."""

import json
import re
import textwrap
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

WIDTH = 100
_PLAIN = re.compile(
    r"(?!null$|-$)(?:\.\.|[\w/-])[\w./+=@$-]*(?:[: ][\w./+=@$-]+)*", re.ASCII | re.IGNORECASE
)


@dataclass(frozen=True)
class Commented:
    comment: str
    value: "Data"


@dataclass(frozen=True)
class Anchored:
    """A list that is written once, and named by its anchor wherever it comes again."""

    anchor: str
    items: tuple[str, ...]


@dataclass(frozen=True)
class Mappings:
    """A list of mappings."""

    items: Sequence[Mapping[str, "Data"]]


Data = str | bool | Sequence[str] | Mapping[str, "Data"] | Commented | Anchored | Mappings


def dump(sections: Sequence[Mapping[str, Data]]) -> str:
    """Return the YAML of one mapping, with an empty line between its sections."""
    seen: set[Anchored] = set()
    texts = ["\n".join(_entries(section, "", seen)) for section in sections if section]
    return "\n\n".join(texts) + "\n"


def without_empty(keys: Mapping[str, Data]) -> dict[str, Data]:
    return {key: value for key, value in keys.items() if value or value is False}


def _entries(mapping: Mapping[str, Data], indent: str, seen: set[Anchored]) -> Iterator[str]:
    for index, (key, value) in enumerate(mapping.items()):
        if isinstance(value, Commented):
            yield from [""] if index and len(indent) == 2 else []
            start = f"{indent}# "
            yield from textwrap.wrap(
                value.comment, WIDTH, initial_indent=start, subsequent_indent=start
            )
            value = value.value
        head = f"{indent}{_scalar(key)}:"
        if isinstance(value, Anchored):
            yield from (
                [f"{head} *{value.anchor}"]
                if value in seen
                else _list(f"{head} &{value.anchor}", value.items, indent)
            )
            seen.add(value)
        elif isinstance(value, Mappings):
            yield head
            for item in value.items:
                first, *rest = _entries(item, f"{indent}    ", seen)
                yield from (f"{indent}  - {first.lstrip()}", *rest)
        elif isinstance(value, Mapping):
            yield head if value else f"{head} {{}}"
            yield from _entries(value, f"{indent}  ", seen)
        elif isinstance(value, bool):
            yield f"{head} {str(value).lower()}"
        elif isinstance(value, str):
            yield from _text(head, value, indent)
        elif isinstance(value, Sequence):
            yield from _list(head, value, indent)


def _text(head: str, text: str, indent: str) -> Iterator[str]:
    is_block = re.fullmatch(r"(?s)(?=\S).*\S\n", text)
    if is_block and re.sub(r"[\n\t]", "", text).isprintable():
        yield f"{head} |"
        yield from (f"{indent}  {line}" if line else "" for line in text[:-1].split("\n"))
    else:
        yield f"{head} {_scalar(text)}"


def _list(head: str, items: Sequence[str], indent: str) -> Iterator[str]:
    words = [_scalar(item) for item in items]
    if len(line := f"{head} [{', '.join(words)}]") <= WIDTH:
        yield line
        return
    yield head
    line = f"{indent}  ["
    for word in words:
        if len(line) + len(word) >= WIDTH and line.endswith(" "):
            yield line.rstrip()
            line = f"{indent}   "
        line += f"{word}, "
    yield line.removesuffix(", ") + "]"


def _scalar(text: str) -> str:
    """Quote text where YAML needs it. A recipe reads `1.20` and `no` as text by itself."""
    if _PLAIN.fullmatch(text) and not text.startswith("- "):
        return text
    return json.dumps(text, ensure_ascii=not text.isprintable())
