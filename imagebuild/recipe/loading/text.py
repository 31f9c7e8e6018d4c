"""Text files, however an editor saved them."""

import re
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

from imagebuild.errors import RecipeError
from imagebuild.host import disk
from imagebuild.recipe.document import Origin

MAX_BYTES = 1 << 20


@dataclass(frozen=True)
class TextFile:
    """A file's text with plain newlines, and what it takes to save it the same way again."""

    path: Path
    text: str
    encoding: str = "utf-8"
    mark: bytes = b""
    newline: str = "\n"

    @classmethod
    def decode(cls, path: Path, content: bytes) -> Self:
        if len(content) > MAX_BYTES:
            message = f"the file is larger than the limit of {MAX_BYTES >> 20} MiB"
            raise RecipeError(message, where=path, remedy="Is it the file that you meant?")
        encoding = disk.encoding_of(content[:4])
        mark = "\ufeff".encode(encoding)
        mark = mark if content.startswith(mark) else b""
        body = content[len(mark) :]
        try:
            text = body.decode(encoding)
        except UnicodeDecodeError as error:
            raise RecipeError(
                f"the file is not {encoding.upper()}: it has the byte {body[error.start]:#04x}",
                where=Origin(path, body.count(b"\n", 0, error.start) + 1),
                remedy="Save it as UTF-8.",
            ) from None
        newline = re.search(r"\r\n?|\n|$", text)
        plain = re.sub(r"\r\n?", "\n", text)
        return cls(path, plain, encoding, mark, (newline and newline[0]) or "\n")

    def holding(self, text: str) -> Self:
        return replace(self, text=text)

    def encode(self) -> bytes:
        return self.mark + self.text.replace("\n", self.newline).encode(self.encoding)
