"""Image references, read as the Docker engine reads them."""

import re
from dataclasses import dataclass, replace
from typing import Self

from imagebuild.errors import RecipeError, UsageError
from imagebuild.text.secrets import without_credentials

DOCKER_HUB = "docker.io"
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
        """Raises ValueError if `text` names no image."""
        registry, slash, rest = text.partition("/")
        if not (slash and ("." in registry or ":" in registry or registry == "localhost")):
            registry, rest = DOCKER_HUB, text
        name = _NAME.fullmatch(rest) if len(text) < 500 else None
        if name is None or not re.fullmatch(_HOST, registry):
            raise ValueError(text)
        registry = DOCKER_HUB if registry == "index.docker.io" else registry
        official = registry == DOCKER_HUB and "/" not in name["path"]
        path = f"library/{name['path']}" if official else name["path"]
        return cls(registry, path, name["tag"], name["digest"])

    @property
    def repository(self) -> str:
        return f"{self.registry}/{self.path}"

    @property
    def target(self) -> str:
        """What to ask the registry for."""
        return self.digest or self.tag or "latest"

    def tagged(self, tag: str) -> Self:
        return replace(self, tag=tag, digest=None)

    def at(self, digest: str) -> Self:
        return replace(self, tag=None, digest=digest)

    def __str__(self) -> str:
        tag = f":{self.tag}" if self.tag else ""
        return self.repository + tag + (f"@{self.digest}" if self.digest else "")


def parse_repository(text: str, where: object) -> Reference:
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
    try:
        return Reference.parse(text)
    except ValueError:
        message = f"'{without_credentials(text)}' is not the name of an image"
        remedy = "Write it as docker pull takes it: REGISTRY/REPOSITORY:TAG, in lower case."
        raise RecipeError(message, where=where, remedy=remedy) from None
