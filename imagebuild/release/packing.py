"""Tables as short strings, since a record travels in a manifest and registries limit its size."""

import base64
import zlib

_LONGEST = 32 << 20


def pack(text: str) -> str:
    return base64.b64encode(zlib.compress(text.encode(), 9)).decode()


def unpack(packed: str) -> str:
    """Return the text that was packed. Raise ValueError if it is damaged."""
    stream = zlib.decompressobj()
    try:
        content = stream.decompress(base64.b64decode(packed), _LONGEST)
    except zlib.error as error:
        raise ValueError(str(error)) from None
    if not stream.eof:
        raise ValueError("it is cut short, or too long")
    return content.decode()
