"""Writing results as JSON."""

import json
from collections.abc import Mapping

SCHEMA_VERSION = 1


def as_json(document: Mapping[str, object]) -> str:
    """Return the text of a document, whose values may hold results."""
    return json.dumps({"schema": SCHEMA_VERSION, **document}, indent=2, default=vars) + "\n"
