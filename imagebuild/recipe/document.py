"""A YAML document in which every scalar is text and every value knows its file and line."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from itertools import groupby
from pathlib import Path
from typing import TypeAlias

Plain: TypeAlias = "str | list[Plain] | dict[str, Plain] | None"


@dataclass(frozen=True)
class Origin:
    """A line of a file, or a command-line option."""

    file: Path | None = None
    line: int | None = None
    option: str | None = None

    def __str__(self) -> str:
        if self.file is None:
            return self.option or ""
        return f"{self.file}:{self.line}" if self.line else str(self.file)

    def path_to(self, typed: str) -> Path:
        """Return the path for `typed`. A relative one starts at the folder of this file."""
        path = Path(typed).expanduser() if typed.startswith("~/") else Path(typed)
        return self.file.parent / path if self.file else path


@dataclass(frozen=True)
class Value:
    """A YAML scalar, list, mapping or null, with the place where it was written."""

    data: "str | tuple[Value, ...] | Mapping[str, Value] | None"
    origin: Origin
    is_blank: bool = False
    """True for a key with nothing after it, as opposed to an explicit `null`."""

    @property
    def entries(self) -> "Mapping[str, Value]":
        """Return the entries of a mapping, or an empty mapping for any other value."""
        return self.data if isinstance(self.data, Mapping) else {}

    @property
    def items(self) -> "tuple[Value, ...]":
        """Return the items of a list, or no items for any other value."""
        return self.data if isinstance(self.data, tuple) else ()

    @property
    def as_list(self) -> "tuple[Value, ...]":
        """Return the items of a list. A single text stands for a list of one."""
        return (self,) if isinstance(self.data, str) else self.items

    @property
    def text(self) -> str | None:
        return self.data if isinstance(self.data, str) else None

    def get(self, *path: str | int) -> "Value | None":
        """Return the value at a path of keys and list indexes, or None if there is none."""
        value = self
        for part in path:
            if isinstance(part, int) and part < len(value.items):
                value = value.items[part]
            elif isinstance(part, str) and part in value.entries:
                value = value.entries[part]
            else:
                return None
        return value

    def entries_at(self, *path: str) -> "Mapping[str, Value]":
        """Return the entries of the mapping at `path`, or none if no mapping is there."""
        value = self.get(*path)
        return value.entries if value else {}

    def items_at(self, *path: str) -> "tuple[Value, ...]":
        """Return the items of the list at `path`, or none if no list is there."""
        value = self.get(*path)
        return value.items if value else ()

    def items_listed_or_added(self, key: str) -> "tuple[Value, ...]":
        """Return the items under `key` and under `key+`, in a mapping that is not merged yet."""
        return (*self.items_at(key), *self.items_at(f"{key}+"))

    def text_at(self, *path: str) -> str | None:
        """Return the text at `path`, or None if no text is there."""
        value = self.get(*path)
        return value.text if value else None

    def origin_of(self, *path: str | int) -> Origin:
        """Return the origin of the value at `path`, or of its nearest parent if it is missing."""
        value = self.get(*path)
        return value.origin if value else self.origin_of(*path[:-1])

    def without(self, keys: Iterable[str]) -> "Value":
        """Return a copy of this mapping that lacks `keys`."""
        unwanted = set(keys)
        return Value({k: v for k, v in self.entries.items() if k not in unwanted}, self.origin)

    def by_file(self) -> "list[Value]":
        """Split a list that several files or options added to into the part from each."""
        groups = groupby(self.items, lambda item: (item.origin.file, item.origin.option))
        parts = [tuple(items) for _, items in groups]
        return [Value(part, part[0].origin) for part in parts] if len(parts) > 1 else [self]

    def plain(self) -> Plain:
        """Return the data as ordinary strings, lists and dicts, without origins."""
        if isinstance(self.data, Mapping):
            return {key: value.plain() for key, value in self.data.items()}
        if isinstance(self.data, tuple):
            return [item.plain() for item in self.data]
        return self.data

    def leaves(self, path: tuple[str, ...] = ()) -> "Iterator[tuple[tuple[str, ...], Value]]":
        """Yield each value that is not a mapping, with the keys that lead to it."""
        if not isinstance(self.data, Mapping):
            yield path, self
        for key, value in self.entries.items():
            yield from value.leaves((*path, key))


def nested(path: Iterable[str], value: Value) -> Value:
    """Return a document that holds only `value`, at `path`."""
    for key in reversed(tuple(path)):
        value = Value({key: value}, value.origin)
    return value
