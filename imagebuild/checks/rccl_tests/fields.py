"""Reading checked values from a result file. Errors never quote it, since it may hold secrets."""

import re
from collections.abc import Iterable, Mapping
from contextlib import suppress

_WORD = re.compile(r"[A-Za-z][\w-]{0,39}", re.ASCII)
_INTEGER = re.compile(r"\s*-?\d{1,19}\s*", re.ASCII)

Fields = Mapping[str, object]


class Damaged(Exception):
    """A result file is not as rccl-tests writes it."""


def of_pairs(pairs: Iterable[tuple[str, object]]) -> Fields:
    """Collect values under their names in lower case, and refuse a name that comes twice."""
    listed = list(pairs)
    fields = {name.lower(): value for name, value in listed}
    if len(fields) != len(listed):
        raise Damaged("one record has two values of the same name")
    return fields


def integer(fields: Fields, name: str, least: int = 0) -> int:
    """Return a whole number, which may be written as text."""
    value = required(fields, name)
    if isinstance(value, int | str) and _INTEGER.fullmatch(str(value)) and int(value) >= least:
        return int(value)
    raise Damaged(f"'{name}' is not a whole number of {least} or more")


def number(fields: Fields, name: str) -> float:
    """Return a number, which may be written as text, and may be nan or infinite."""
    value = required(fields, name)
    if isinstance(value, int | float | str) and not isinstance(value, bool):
        with suppress(ValueError, OverflowError):
            return float(value)
    raise Damaged(f"'{name}' is not a number")


def wrong_values(fields: Fields, name: str) -> float | None:
    """Return a count of wrong values, or None if the result was not validated."""
    return None if required(fields, name) in (None, "N/A") else number(fields, name)


def word(fields: Fields, name: str) -> str:
    """Return a name such as that of a type, which is safe to show."""
    value = required(fields, name)
    if isinstance(value, str) and _WORD.fullmatch(value.strip()):
        return value.strip()
    raise Damaged(f"'{name}' is not a name")


def section(fields: Fields, name: str) -> Fields:
    """Return the JSON object that is under `name`."""
    value = required(fields, name)
    if isinstance(value, dict):
        return value
    raise Damaged(f"'{name}' is not an object")


def sections(fields: Fields, name: str) -> list[Fields]:
    """Return the list of JSON objects that is under `name`, or an empty one without that name."""
    value = fields.get(name, [])
    if isinstance(value, list) and all(isinstance(each, dict) for each in value):
        return value
    raise Damaged(f"'{name}' is not a list of objects")


def required(fields: Fields, name: str) -> object:
    """Return a value of any kind, which must be there."""
    if name not in fields:
        raise Damaged(f"'{name}' is missing")
    return fields[name]
