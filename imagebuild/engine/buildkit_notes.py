"""Notes of what each build has done on BuildKit, from which `gc` knows our records in its cache."""

import hashlib
import re
import uuid
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import datetime
from pathlib import Path

from pydantic import TypeAdapter, ValidationError

from imagebuild.engine.connection import Client
from imagebuild.errors import writing_to


@dataclass(frozen=True)
class Span:
    """One of a build's vertexes, with times of the engine's clock between which it ran."""

    vertex: str
    name: str
    start: float
    end: float | None
    made_a_record: bool
    """False if it has not ended, has failed, or was cached."""


_FORMAT = TypeAdapter(Span)
_PLAIN_LINE = re.compile(r"#(\d+) (.*)")


class Notes:
    """One build's file. It grows line by line, so that a build which is killed has one too."""

    def __init__(self, client: Client, root: Path | None) -> None:
        self._path = folder_of(client, root) / uuid.uuid4().hex if root else None

    def add(self, spans: Iterable[Span]) -> None:
        lines = [_FORMAT.dump_json(span) + b"\n" for span in spans]
        if self._path and lines:
            self._path.parent.mkdir(parents=True, exist_ok=True)
            with writing_to(self._path), self._path.open("ab") as file:
                file.writelines(lines)


def folder_of(client: Client, root: Path) -> Path:
    """Return the folder under `root` for the notes of this engine."""
    with client.doing("describe itself"):
        return root / hashlib.sha256(client.info()["ID"].encode()).hexdigest()[:16]


def read(path: Path) -> list[Span]:
    """Return one span for each vertex. BuildKit reports each several times."""
    spans: dict[str, Span] = {}
    for line in path.read_bytes().splitlines():
        with suppress(ValidationError):  # A full disk has cut it short.
            span = _FORMAT.validate_json(line)
            spans[span.vertex] = replace(span, start=spans.get(span.vertex, span).start)
    return list(spans.values())


def engines_time(client: Client) -> float:
    with client.doing("describe itself"):
        return datetime.fromisoformat(client.info()["SystemTime"]).timestamp()


class PlainProgress:
    """The vertexes that buildx prints. A vertex's first line has its name."""

    def __init__(self) -> None:
        self._names: dict[str, str] = {}
        self._last_lines: dict[str, str] = {}

    def read(self, line: str) -> None:
        if found := _PLAIN_LINE.match(line):
            self._names.setdefault(found[1], found[2])
            self._last_lines[found[1]] = found[2]

    def spans(self, start: float, end: float) -> Iterator[Span]:
        """Yield each vertex with the times of the whole build, since buildx gives no others."""
        for number, name in self._names.items():
            yield Span(number, name, start, end, self._last_lines[number].startswith("DONE "))
