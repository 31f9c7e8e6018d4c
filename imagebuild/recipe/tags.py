"""Where a stack is published: its repository, and its tags from their templates."""

import json
import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from hashlib import sha256
from typing import Any

from imagebuild.errors import RecipeError, UsageError, suggestion
from imagebuild.oci.names import KEY_LABEL, MANIFEST_LABEL
from imagebuild.oci.reference import TAG, Reference, parse_repository
from imagebuild.recipe.stack import Stack
from imagebuild.text.units import short

_FIELD = re.compile(r"\{([^{}]*)\}")
_RESERVED = re.compile(
    r"(candidate|verdict|releases|sbom|sha256)-[0-9a-f]{64}.*|.*-sha256-[0-9a-f]{12}"
)


@dataclass(frozen=True)
class ImageInfo:
    """What a tag can say of an image. It is read from the image, which may be an older release."""

    recipe: str
    key: str
    versions: Mapping[str, str | None]
    manifest: Mapping[str, Any] = field(default_factory=dict)

    @classmethod
    def of_stack(cls, stack: Stack) -> "ImageInfo":
        versions = {name: each.version or each.release for name, each in stack.components.items()}
        return cls(stack.name, "0" * 64, versions)

    @classmethod
    def of_labels(cls, labels: Mapping[str, str]) -> "ImageInfo | None":
        """None if imagebuild did not make the image."""
        try:
            manifest = json.loads(labels[MANIFEST_LABEL])
            versions = {name: each["version"] for name, each in manifest["components"].items()}
            return cls(manifest["recipe"], labels[KEY_LABEL], versions, manifest)
        except (LookupError, ValueError, TypeError):
            return None


@dataclass(frozen=True)
class Destination:
    """What the command line says, which goes before what the recipe says."""

    repository: str | None = None
    tags: Sequence[str] = ()
    environ: Mapping[str, str] = field(default_factory=dict, repr=False)
    date: str = "19700101"
    commit: Callable[[], str | None] = lambda: "0" * 40
    if_changed: bool = False
    """An image that the last dated tag names gets no other."""

    def is_named(self, stack: Stack) -> bool:
        return bool(self.repository or stack.repository)

    def repository_of(self, stack: Stack) -> Reference:
        if self.repository:
            return parse_repository(self.repository, "--repository")
        if stack.repository:
            return parse_repository(
                stack.repository, stack.document.origin_of("publish", "repository")
            )
        raise UsageError(
            f"{stack.name} names no repository to publish to",
            remedy="Give --repository, or set IMAGEBUILD_REPOSITORY or `publish.repository`.",
        )

    def tags_of(self, stack: Stack, subject: ImageInfo | None = None) -> tuple[str, ...]:
        """Without a subject, with a key of zeros: good for finding mistakes."""
        where = "--tag" if self.tags else stack.document.origin_of("publish", "tags")

        def filled(name: re.Match[str]) -> str:
            value = self._value(name[1], subject or ImageInfo.of_stack(stack), where)
            return re.sub(r"[^\w.-]+", "-", value, flags=re.ASCII)

        tags = tuple(dict.fromkeys(_FIELD.sub(filled, tag) for tag in self.tags or stack.tags))
        for tag in tags:
            if not TAG.fullmatch(tag):
                remedy = (
                    "A tag is up to 128 letters, digits and . _ -, and begins with neither . nor -"
                )
                raise RecipeError(f"'{tag}' is not a valid tag", where=where, remedy=remedy)
            if _RESERVED.fullmatch(tag):
                message = f"imagebuild keeps tags like '{tag}' for itself"
                raise RecipeError(message, where=where, remedy="Choose another.")
        return tags

    def claim(self, stack: Stack, claimed: dict[str, str]) -> None:
        """Two recipes with one tag would leave it on whichever ended last."""
        # Keys differ between recipes, and are not known yet.
        subject = replace(ImageInfo.of_stack(stack), key=sha256(stack.name.encode()).hexdigest())
        for tag in self.tags_of(stack, subject):
            other = claimed.setdefault(str(self.repository_of(stack).tagged(tag)), stack.name)
            if other != stack.name:
                message = f"{other} and {stack.name} would both be tagged {tag}"
                raise UsageError(message, remedy="Put {recipe} in the tag.")

    def anywhere(self, stack: Stack) -> "Destination":
        """With made-up values for what only the machine that releases has."""
        wanted = (name for tag in self.tags or stack.tags for name in _FIELD.findall(tag))
        environ = {name.removeprefix("env."): "x" for name in wanted}
        return Destination(self.repository, self.tags, environ)

    def latest_like(self, tag: str, existing: Iterable[str]) -> str:
        """The newest of the tags that differ from this one only by their date; or else itself."""
        pattern = re.compile(r"\d{8}".join(map(re.escape, tag.split(self.date))))
        return max(filter(pattern.fullmatch, existing), default=tag)

    def _value(self, name: str, subject: ImageInfo, where: object) -> str:
        values = {"recipe": subject.recipe, "key": short(subject.key), "date": self.date}
        values |= {f"{each}.version": text for each, text in subject.versions.items() if text}
        if name == "commit":
            value, remedy = (self.commit() or "")[:7], "The recipes are in no git repository."
        elif name.startswith("env."):
            value, remedy = self.environ.get(name[4:], ""), f"Set {name[4:]}."
        else:
            value, remedy = values.get(name, ""), suggestion(name, [*values, "commit", "env.NAME"])
        if not value:
            raise RecipeError(f"a tag cannot be filled with {{{name}}}", where=where, remedy=remedy)
        return value


def check(stack: Stack) -> None:
    """Raises an error for what is wrong with `publish` on any machine."""
    anywhere = Destination().anywhere(stack)
    anywhere.tags_of(stack)
    if stack.repository:
        anywhere.repository_of(stack)
