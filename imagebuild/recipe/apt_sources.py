"""The signed apt repositories that a recipe adds to those of its base."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from imagebuild.errors import RecipeError
from imagebuild.pin_types import PinKey
from imagebuild.recipe.document import Origin, Value
from imagebuild.recipe.spec import AptSourceSpec
from imagebuild.text.secrets import without_credentials

_ARMOR = b"-----BEGIN PGP PUBLIC KEY BLOCK-----"
_PUBLIC_KEY_PACKETS = (b"\x98", b"\x99", b"\x9a", b"\xc6")  # RFC 9580: tag 6, in each framing


@dataclass(frozen=True)
class AptSource:
    name: str
    url: str
    suite: str | None
    """None for the image's codename. That of a flat repository ends in a slash."""
    components: tuple[str, ...]
    key: str | bytes
    """The URL of the key that signs it, or the key itself."""
    origin: Origin

    @property
    def request(self) -> PinKey | None:
        """Return the entry that the lock needs, if the key comes from a URL."""
        return PinKey("keys", self.key) if isinstance(self.key, str) else None

    @property
    def pin_name(self) -> str:
        return f"{self.name}.key"


def is_public_key(content: bytes) -> bool:
    """Tell whether a file holds an OpenPGP public key, as text or in binary."""
    return _ARMOR in content or content.startswith(_PUBLIC_KEY_PACKETS)


def resolve(
    name: str, spec: AptSourceSpec, document: Value, read: Callable[[Path], bytes]
) -> AptSource:
    """Return the source with its defaults and its key file. `document` is its part of a recipe."""
    for field, text in (("url", spec.url), ("key", spec.key)):
        if text != without_credentials(text):
            message = f"the {field} of the apt source {name} has a credential"
            remedy = "It would stay in the image's history. Use a URL without credentials."
            raise RecipeError(message, where=document.origin_of(field), remedy=remedy)
    suite = "./" if spec.suite == "." else spec.suite
    is_flat = suite is not None and suite.endswith("/")
    if is_flat and spec.components:
        message = f"the apt source {name} is a flat repository, which has no components"
        remedy = "Remove them, or name a suite that does not end in a slash."
        raise RecipeError(message, where=document.origin_of("components"), remedy=remedy)
    components = () if is_flat else spec.components or ("main",)
    key: str | bytes = spec.key
    if not spec.key.startswith(("http://", "https://")):
        key = _read_key(spec.key, document.origin_of("key"), read)
    elif " " in spec.key:
        message = f"{spec.key!r} is not an HTTP or HTTPS URL"
        raise RecipeError(message, where=document.origin_of("key"), remedy="Write a space as %20.")
    return AptSource(name, spec.url, suite, components, key, document.origin)


def _read_key(typed: str, origin: Origin, read: Callable[[Path], bytes]) -> bytes:
    path = origin.path_to(typed)
    try:
        content = read(path)
    except OSError as error:
        remedy = "Give the key's URL, or its path relative to this file."
        message = f"cannot read {path}: {error.strerror}"
        raise RecipeError(message, where=origin, remedy=remedy) from None
    if not is_public_key(content):
        remedy = "Use the repository's key as its owner gives it, or as `gpg --export` writes it."
        raise RecipeError(f"{path} is not an OpenPGP public key", where=origin, remedy=remedy)
    if _ARMOR in content:  # An editor or git may have added a BOM or carriage returns.
        return content[content.index(_ARMOR) :].replace(b"\r\n", b"\n")
    return content
