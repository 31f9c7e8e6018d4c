"""Decoding a text file, and saving it again with the same encoding and line endings."""

import json
import re
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

from imagebuild.errors import RecipeError
from imagebuild.recipe.document import Origin

MAX_BYTES = 1 << 20

# For a file with a byte-order mark, `json.detect_encoding` names a codec that hides the mark and
# the byte order. Saving the file needs both, so it is read with one of these instead.
_EXACT_ENCODINGS = {
    "utf-8-sig": ("utf-8",),
    "utf-16": ("utf-16-le", "utf-16-be"),
    "utf-32": ("utf-32-le", "utf-32-be"),
}


@dataclass(frozen=True)
class TextFile:
    """A file's text with Unix newlines, and the encoding and newline that it was saved with."""

    path: Path
    text: str
    encoding: str = "utf-8"
    mark: bytes = b""
    """The byte-order mark, if the file has one."""
    newline: str = "\n"

    @classmethod
    def decode(cls, path: Path, content: bytes) -> Self:
        """Decode UTF-8, UTF-16 or UTF-32. Raise RecipeError for other or oversized content."""
        if len(content) > MAX_BYTES:
            message = f"the file is larger than the limit of {MAX_BYTES >> 20} MiB"
            raise RecipeError(message, where=path, remedy="Check that this is the right file.")
        encoding, mark = _encoding_and_mark(content)
        body = content.removeprefix(mark)
        try:
            text = body.decode(encoding)
        except UnicodeDecodeError as error:
            raise RecipeError(
                f"the file is not {encoding.upper()}: it has the byte {body[error.start]:#04x}",
                where=Origin(path, body.count(b"\n", 0, error.start) + 1),
                remedy="Save it as UTF-8.",
            ) from None
        first_newline = re.search(r"\r\n?|\n", text)
        newline = first_newline[0] if first_newline else "\n"
        return cls(path, re.sub(r"\r\n?", "\n", text), encoding, mark, newline)

    def holding(self, text: str) -> Self:
        """Return the same file with other text."""
        return replace(self, text=text)

    def encode(self) -> bytes:
        return self.mark + self.text.replace("\n", self.newline).encode(self.encoding)


def _encoding_and_mark(content: bytes) -> tuple[str, bytes]:
    detected = json.detect_encoding(content)
    for encoding in _EXACT_ENCODINGS.get(detected, ()):
        mark = "\ufeff".encode(encoding)
        if content.startswith(mark):
            return encoding, mark
    return detected, b""
