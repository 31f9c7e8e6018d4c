"""BuildKit's progress events, each a StatusResponse of its control.proto, in base64."""

import base64
from collections.abc import Iterator
from dataclasses import dataclass

from imagebuild.engine.buildkit_notes import Span
from imagebuild.engine.stream_events import Event

# The numbers of the fields that are read.
_VERTEX, _LOG = 1, 3
_VERTEX_ID, _VERTEX_NAME, _VERTEX_CACHED = 1, 3, 4
_VERTEX_STARTED, _VERTEX_COMPLETED, _VERTEX_ERROR = 5, 6, 7
_SECONDS, _NANOSECONDS = 1, 2
_LOG_VERTEX, _LOG_BYTES = 1, 4

_FIXED_SIZES = {1: 8, 5: 4}
"""The bytes of a field, by its wire type. The types 0 and 2 have no fixed size."""


@dataclass(frozen=True)
class InstructionStarted:
    """An instruction has started. BuildKit may say so more than once."""

    vertex: bytes
    instruction: str


@dataclass(frozen=True)
class Printed:
    vertex: bytes
    content: bytes


def read(event: Event) -> Iterator[InstructionStarted | Printed]:
    """Yield what the event reports, if it is one of BuildKit's."""
    for number, message in _messages(event):
        fields = dict(_fields(message)) if number in (_VERTEX, _LOG) else {}
        if number == _VERTEX and _VERTEX_STARTED in fields:
            name = fields.get(_VERTEX_NAME, b"").decode(errors="replace")
            yield InstructionStarted(fields[_VERTEX_ID], name)
        elif number == _LOG:
            yield Printed(fields[_LOG_VERTEX], fields.get(_LOG_BYTES, b""))


def spans(event: Event) -> Iterator[Span]:
    """Yield the times of each vertex that the event reports to have started."""
    for fields in (message for number, message in _messages(event) if number == _VERTEX):
        texts = dict(_fields(fields))
        has_succeeded = _VERTEX_COMPLETED in texts and _VERTEX_ERROR not in texts
        if _VERTEX_STARTED in texts:
            yield Span(
                texts[_VERTEX_ID].decode(),
                texts.get(_VERTEX_NAME, b"").decode(errors="replace"),
                _time(texts[_VERTEX_STARTED]),
                _time(texts[_VERTEX_COMPLETED]) if _VERTEX_COMPLETED in texts else None,
                has_succeeded and not _numbers(fields).get(_VERTEX_CACHED),
            )


def _messages(event: Event) -> Iterator[tuple[int, bytes]]:
    if event.get("id") == "moby.buildkit.trace":
        yield from _fields(base64.b64decode(event["aux"]))


def _time(message: bytes) -> float:
    numbers = _numbers(message)
    return numbers.get(_SECONDS, 0) + numbers.get(_NANOSECONDS, 0) / 1e9


def _fields(message: bytes) -> Iterator[tuple[int, bytes]]:
    return ((number, value) for number, value in _values(message) if isinstance(value, bytes))


def _numbers(message: bytes) -> dict[int, int]:
    return {number: value for number, value in _values(message) if isinstance(value, int)}


def _values(message: bytes) -> Iterator[tuple[int, bytes | int]]:
    """Yield the number and the value of each text, message or integer in a protobuf message."""
    position = 0
    while position < len(message):
        key, position = _varint(message, position)
        number, wire_type = divmod(key, 8)
        if wire_type in _FIXED_SIZES:
            position += _FIXED_SIZES[wire_type]
            continue
        value, position = _varint(message, position)
        if wire_type == 2:  # The value is the length of what follows.
            yield number, message[position : position + value]
            position += value
        else:
            yield number, value


def _varint(message: bytes, position: int) -> tuple[int, int]:
    """Return the number that starts at `position`, and the position after it."""
    value = shift = 0
    while True:
        byte = message[position]
        position += 1
        value |= (byte & 0x7F) << shift
        shift += 7
        if byte < 0x80:
            return value, position
