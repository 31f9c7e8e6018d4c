"""Reading text that was saved as UTF-8, UTF-16 or UTF-32, with or without a byte-order mark."""

import json

# For text with a mark, `json.detect_encoding` names a codec that hides the mark and the byte order.
# Saving the text again needs both, so it is read with one of these instead.
_EXACT_ENCODINGS = {
    "utf-8-sig": ("utf-8",),
    "utf-16": ("utf-16-le", "utf-16-be"),
    "utf-32": ("utf-32-le", "utf-32-be"),
}


def detect(start: bytes) -> tuple[str, bytes]:
    """Return the encoding of text that starts with these bytes, and its mark if it has one."""
    detected = json.detect_encoding(start)
    for encoding in _EXACT_ENCODINGS.get(detected, ()):
        mark = "\ufeff".encode(encoding)
        if start.startswith(mark):
            return encoding, mark
    return detected, b""


def decoded(content: bytes, errors: str = "replace") -> str:
    """Return the text without its mark, and with Windows' line endings changed to Unix's."""
    encoding, mark = detect(content)
    return content.removeprefix(mark).decode(encoding, errors).replace("\r\n", "\n")
