"""Decoding a text file, and saving it again with the same encoding and line endings."""

import re
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

from imagebuild.errors import RecipeError
from imagebuild.recipe.document import Origin
from imagebuild.text.encoding import detect

MAX_BYTES = 1 << 20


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
        encoding, mark = detect(content)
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
