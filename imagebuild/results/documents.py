"""Writing results as JSON."""

import json
from collections.abc import Mapping

SCHEMA_VERSION = 1
_LONGEST_INDENTED = 1 << 20
"""Indenting takes seven times as long, and nobody reads a longer document by eye."""


def as_json(document: Mapping[str, object]) -> str:
    """Return the text of a document, whose values may hold results."""
    whole = {"schema": SCHEMA_VERSION, **document}
    text = json.dumps(whole, default=vars)
    if len(text) <= _LONGEST_INDENTED:
        text = json.dumps(whole, indent=2, default=vars)
    return text + "\n"
