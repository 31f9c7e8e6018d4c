"""Where a stack is published: its repository, and its tags from their templates."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from imagebuild.core import pins
from imagebuild.errors import RecipeError, UsageError, suggestion
from imagebuild.model.reference import TAG, Reference
from imagebuild.model.source import without_credentials
from imagebuild.model.stack import Stack

_FIELD = re.compile(r"\{([^{}]*)\}")
_OWN_TAGS = ("candidate-", "verdict-")


@dataclass(frozen=True)
class Destination:
    """What the command line says. It goes before what the recipe says."""

    repository: str | None = None
    tags: Sequence[str] = ()

    def repository_of(self, stack: Stack) -> Reference:
        if self.repository:
            return parse_repository(self.repository, "--repository")
        if stack.repository:
            where = stack.document.origin_of("publish", "repository")
            return parse_repository(stack.repository, where)
        raise UsageError(
            f"{stack.name} names no repository to publish to",
            remedy="Give --repository, or set IMAGEBUILD_REPOSITORY or `publish.repository`.",
        )

    def check(self, stack: Stack) -> None:
        """Raises an error for what is wrong whatever the image's key will be."""
        if self.repository or stack.repository:
            self.repository_of(stack)
        self.tags_of(stack, "0" * 64)

    def tags_of(self, stack: Stack, key: str) -> tuple[str, ...]:
        where = "--tag" if self.tags else stack.document.origin_of("publish", "tags")
        values = {"recipe": stack.name, "key": pins.short(key)}
        for name, component in stack.components.items():
            if release := component.version or component.release:
                values[f"{name}.version"] = re.sub(r"[^\w.-]+", "-", release, flags=re.ASCII)

        def value(field: re.Match[str]) -> str:
            if field[1] not in values:
                message = f"a tag cannot be filled with {field[0]}"
                raise RecipeError(message, where=where, remedy=suggestion(field[1], values))
            return values[field[1]]

        tags = tuple(dict.fromkeys(_FIELD.sub(value, tag) for tag in self.tags or stack.tags))
        for tag in tags:
            if not TAG.fullmatch(tag):
                remedy = (
                    "A tag is up to 128 letters, digits and . _ -, and begins with neither . nor -"
                )
                raise RecipeError(f"'{tag}' is not a valid tag", where=where, remedy=remedy)
            if tag.startswith(_OWN_TAGS) and re.search(r"-[0-9a-f]{64}$", tag):
                message = f"imagebuild keeps tags like '{tag}' for itself"
                raise RecipeError(message, where=where, remedy="Choose another.")
        return tags


def candidate(repository: Reference, key: str) -> Reference:
    return repository.tagged(f"candidate-{key}")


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
