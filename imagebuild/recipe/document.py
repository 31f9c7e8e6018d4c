"""YAML as it was typed: every scalar is text, and every value remembers where it stands."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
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
        """Where a path that was typed here leads."""
        path = Path(typed).expanduser() if typed.startswith("~/") else Path(typed)
        return self.file.parent / path if self.file else path


@dataclass(frozen=True)
class Value:
    data: "str | tuple[Value, ...] | Mapping[str, Value] | None"
    origin: Origin
    is_blank: bool = False
    """A null for which nothing was typed, as when the lines under a key are commented out."""

    @property
    def entries(self) -> "Mapping[str, Value]":
        """The mapping that this is; empty for any other value."""
        return self.data if isinstance(self.data, Mapping) else {}

    @property
    def text(self) -> str | None:
        return self.data if isinstance(self.data, str) else None

    def get(self, *path: str | int) -> "Value | None":
        value = self
        for part in path:
            if isinstance(value.data, tuple) and isinstance(part, int) and part < len(value.data):
                value = value.data[part]
            elif isinstance(part, str) and part in value.entries:
                value = value.entries[part]
            else:
                return None
        return value

    def origin_of(self, *path: str | int) -> Origin:
        """Where `path` was typed, or else its nearest ancestor."""
        found = (self.get(*path[:length]) for length in range(len(path), -1, -1))
        return next(value for value in found if value is not None).origin

    def without(self, keys: Iterable[str]) -> "Value":
        unwanted = set(keys)
        return Value({k: v for k, v in self.entries.items() if k not in unwanted}, self.origin)

    def plain(self) -> Plain:
        if isinstance(self.data, Mapping):
            return {key: value.plain() for key, value in self.data.items()}
        if isinstance(self.data, tuple):
            return [item.plain() for item in self.data]
        return self.data

    def leaves(self, path: tuple[str, ...] = ()) -> "Iterator[tuple[tuple[str, ...], Value]]":
        """Each value that is not a mapping, with the keys that lead to it."""
        if not isinstance(self.data, Mapping):
            yield path, self
        for key, value in self.entries.items():
            yield from value.leaves((*path, key))


def nested(path: Iterable[str], value: Value) -> Value:
    """A document that holds only `value`, at `path`."""
    for key in reversed(tuple(path)):
        value = Value({key: value}, value.origin)
    return value
