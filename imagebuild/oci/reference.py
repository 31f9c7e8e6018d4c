"""Image references, read as the Docker engine reads them."""

import re
from dataclasses import dataclass, replace
from typing import Self

from imagebuild.errors import RecipeError, UsageError
from imagebuild.text.secrets import without_credentials

DOCKER_HUB = "docker.io"
BY_SHORT_DIGEST = "With the 12 digits that `history` shows, the tag is RECIPE-sha256-DIGITS."
TAG = re.compile(r"[A-Za-z0-9_][A-Za-z0-9_.-]{0,127}")
_PART = r"[a-z0-9]+(?:(?:\.|_|__|-+)[a-z0-9]+)*"
_HOST = r"(?:[A-Za-z0-9.-]+|\[[0-9a-fA-F:]+\])(?::\d+)?"
_NAME = re.compile(
    rf"(?P<path>{_PART}(?:/{_PART})*)(?::(?P<tag>{TAG.pattern}))?"
    r"(?:@(?P<digest>sha256:[0-9a-f]{64}))?"
)


@dataclass(frozen=True)
class Reference:
    registry: str
    path: str
    tag: str | None = None
    digest: str | None = None

    @classmethod
    def parse(cls, text: str) -> Self:
        """Parse an image reference. Raise ValueError if `text` is not one."""
        registry, slash, rest = text.partition("/")
        looks_like_host = "." in registry or ":" in registry or registry == "localhost"
        if not (slash and looks_like_host):
            registry, rest = DOCKER_HUB, text
        name = _NAME.fullmatch(rest) if len(text) < 500 else None
        if name is None or not re.fullmatch(_HOST, registry):
            raise ValueError(text)
        if registry == "index.docker.io":
            registry = DOCKER_HUB
        path = name["path"]
        if registry == DOCKER_HUB and "/" not in path:
            path = f"library/{path}"
        return cls(registry, path, name["tag"], name["digest"])

    @property
    def repository(self) -> str:
        return f"{self.registry}/{self.path}"

    @property
    def target(self) -> str:
        """Return the digest, or else the tag, by which to ask the registry for the image."""
        return self.digest or self.tag or "latest"

    def tagged(self, tag: str) -> Self:
        return replace(self, tag=tag, digest=None)

    def at(self, digest: str) -> Self:
        return replace(self, tag=None, digest=digest)

    def __str__(self) -> str:
        tag = f":{self.tag}" if self.tag else ""
        return self.repository + tag + (f"@{self.digest}" if self.digest else "")


def parse_repository(text: str, where: object) -> Reference:
    """Parse a repository that the user gave at `where`. Raise UsageError if it is invalid."""
    try:
        reference = Reference.parse(text.rstrip("/"))
    except ValueError:
        message = f"'{without_credentials(text)}' is not the name of a repository"
        remedy = "Write it as REGISTRY/PATH, in lower case, with no https:// in front."
        raise UsageError(message, where=where, remedy=remedy) from None
    if reference.tag or reference.digest:
        remedy = f"Write {reference.repository}, and give tags with --tag."
        raise UsageError(f"{text} names an image, not a repository", where=where, remedy=remedy)
    return reference


def parse_image(text: str, where: object) -> Reference:
    """Parse an image that a recipe names at `where`. Raise RecipeError if it is invalid."""
    try:
        return Reference.parse(text)
    except ValueError:
        message = f"'{without_credentials(text)}' is not the name of an image"
        remedy = "Write it as docker pull takes it: REGISTRY/REPOSITORY:TAG, in lower case."
        if re.search(r"@(sha256:)?[0-9a-f]{4,63}$", text):
            remedy = f"Give all 64 digits, after @sha256:. {BY_SHORT_DIGEST}"
        raise RecipeError(message, where=where, remedy=remedy) from None
