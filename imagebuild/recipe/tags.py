"""Where a stack is published: its repository, and its tags from their templates."""

import json
import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from fnmatch import fnmatchcase
from hashlib import sha256
from typing import Any

from imagebuild.errors import RecipeError, UsageError, suggestion
from imagebuild.oci.names import KEY_LABEL, MANIFEST_LABEL
from imagebuild.oci.reference import TAG, Reference, parse_repository
from imagebuild.recipe.revision import MODIFIED, Revision
from imagebuild.recipe.stack import Stack
from imagebuild.text.units import short

_PLACEHOLDER = re.compile(r"\{([^{}]*)\}")
_SHAPES = {"date": "[0-9]" * 8, "key": "[0-9a-f]" * 12, "commit": "[0-9a-f]" * 7}
_RESERVED = re.compile(
    r"(candidate|record|verdict|releases|sbom|provenance|sha256)-[0-9a-f]{64}.*"
    r"|history-[0-9a-f]{16}-.*|.*-sha256-[0-9a-f]{12}"
)


@dataclass(frozen=True)
class ImageInfo:
    """The values that tag templates can use. They may come from the labels of an older image."""

    recipe: str
    key: str
    versions: Mapping[str, str | None]
    manifest: Mapping[str, Any] = field(default_factory=dict)
    revision: Revision | None = None
    """What the image was made from. Until that is known, the project's commit stands for it."""

    @classmethod
    def of_stack(cls, stack: Stack) -> "ImageInfo":
        """Describe a stack that is not built yet. Its key is all zeros."""
        versions = {
            name: "local" if each.is_stand_in else each.version or each.release
            for name, each in stack.components.items()
        }
        return cls(stack.name, "0" * 64, versions)

    @classmethod
    def of_labels(cls, labels: Mapping[str, str]) -> "ImageInfo | None":
        """Describe an image from its labels, or return None if imagebuild did not make it."""
        try:
            manifest = json.loads(labels[MANIFEST_LABEL])
            versions = {
                name: each["version"] or ("local" if each.get("local") else None)
                for name, each in manifest["components"].items()
            }
            return cls(manifest["recipe"], labels[KEY_LABEL], versions, manifest)
        except (LookupError, ValueError, TypeError):
            return None


@dataclass(frozen=True)
class Destination:
    """The repository and tags that the caller asked for. They override the recipe's `publish`."""

    repository: str | None = None
    tags: Sequence[str] = ()
    environ: Mapping[str, str] = field(default_factory=dict, repr=False)
    date: str = "19700101"
    commit: Callable[[], str | None] = lambda: "0" * 40
    if_changed: bool = False
    """Add no new dated tag if the latest one already points to the image."""

    def is_named(self, stack: Stack) -> bool:
        """Return whether the caller or the recipe names a repository."""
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
        """Return the tags, filled in from `subject`. Raise RecipeError for an invalid one.

        Without `subject` the key is all zeros, which is enough to validate the templates.
        """
        where = "--tag" if self.tags else stack.document.origin_of("publish", "tags")
        image = subject or ImageInfo.of_stack(stack)

        def fill(placeholder: re.Match[str]) -> str:
            value = self._placeholder_value(placeholder[1], image, where)
            return re.sub(r"[^\w.-]+", "-", value, flags=re.ASCII)

        templates = self.tags or stack.tags
        tags = tuple(dict.fromkeys(_PLACEHOLDER.sub(fill, template) for template in templates))
        for tag in tags:
            if not TAG.fullmatch(tag):
                remedy = "Use up to 128 letters, digits and . _ -, and do not begin with . or -"
                raise RecipeError(f"'{tag}' is not a valid tag", where=where, remedy=remedy)
            if is_reserved(tag):
                message = f"tags like '{tag}' are reserved for imagebuild itself"
                raise RecipeError(message, where=where, remedy="Choose another tag.")
        return tags

    def claim(self, stack: Stack, claimed: dict[str, str]) -> None:
        """Add the stack's tags to `claimed`. Raise UsageError if another stack has one of them."""
        # The real key is not known yet. This stand-in also differs from stack to stack.
        image = replace(ImageInfo.of_stack(stack), key=sha256(stack.name.encode()).hexdigest())
        for tag in self.tags_of(stack, image):
            owner = claimed.setdefault(str(self.repository_of(stack).tagged(tag)), stack.name)
            if owner != stack.name:
                message = f"{owner} and {stack.name} would both be tagged {tag}"
                raise UsageError(message, remedy="Put {recipe} in the tag.")

    def anywhere(self, stack: Stack) -> "Destination":
        """Return a copy with a dummy date, commit and environment, to validate tags anywhere."""
        wanted = (name for tag in self.tags or stack.tags for name in _PLACEHOLDER.findall(tag))
        environ = {name.removeprefix("env."): "x" for name in wanted}
        return Destination(self.repository, self.tags, environ)

    def latest_like(self, tag: str, existing: Iterable[str]) -> str:
        """Return the newest existing tag that differs from `tag` only in its date, or `tag`."""
        pattern = re.compile(r"\d{8}".join(map(re.escape, tag.split(self.date))))
        return max(filter(pattern.fullmatch, existing), default=tag)

    def _placeholder_value(self, name: str, image: ImageInfo, where: object) -> str:
        values = {"recipe": image.recipe, "key": short(image.key), "date": self.date}
        values |= {f"{each}.version": text for each, text in image.versions.items() if text}
        if name == "commit":
            value = (image.revision or Revision(self.commit())).short
            remedy = "Commit the recipes to a git repository, or take {commit} out of the tag."
        elif name.startswith("env."):
            variable = name.removeprefix("env.")
            value = self.environ.get(variable, "")
            remedy = f"Set {variable}."
        else:
            value = values.get(name, "")
            remedy = suggestion(name, [*values, "commit", "env.NAME"])
        if not value:
            raise RecipeError(
                f"there is no value for {{{name}}} in a tag", where=where, remedy=remedy
            )
        return value


def is_reserved(tag: str) -> bool:
    """Tell whether the tag is of a kind that only imagebuild itself writes."""
    return bool(_RESERVED.fullmatch(tag))


def is_write_once(tag: str, stack: Stack) -> bool:
    """Tell whether `publish.write_once` covers the tag."""
    return any(_matches(tag, each, stack.name) for each in stack.write_once)


def _matches(tag: str, pattern: str, recipe: str) -> bool:
    """Tell whether the tag fits a pattern. A field other than {recipe} stands for any value."""

    def as_wildcard(placeholder: re.Match[str]) -> str:
        return recipe if placeholder[1] == "recipe" else "*"

    return fnmatchcase(tag, _PLACEHOLDER.sub(as_wildcard, pattern))


def fits(tag: str, template: str, recipe: str) -> bool:
    """Tell whether the template could have been filled in to give the tag. * is any text."""

    def as_pattern(text: str) -> str:
        return _PLACEHOLDER.sub(lambda each: _SHAPES.get(each[1], each[0]), text)

    forms = (template, template.replace("{commit}", "{commit}" + MODIFIED))
    return any(_matches(tag, as_pattern(each), recipe) for each in forms)


def fits_a_template(tag: str, stack: Stack) -> bool:
    """Tell whether one of the recipe's tags could have been filled in to give this one."""
    return any(fits(tag, template, stack.name) for template in stack.tags)


def require_known_fields(templates: Iterable[str]) -> None:
    """Raise UsageError if a template of --tag has a field that no recipe could fill in."""
    known = ["recipe", *_SHAPES]
    for name in (name for each in templates for name in _PLACEHOLDER.findall(each)):
        if name not in known and not re.fullmatch(r"env\..+|.+\.version", name):
            remedy = suggestion(name, [*known, "env.NAME", "NAME.version"])
            raise UsageError(f"a tag has no field {{{name}}}", where="--tag", remedy=remedy)


def check(stack: Stack) -> None:
    """Raise an error if the recipe's `publish` is invalid, whichever machine publishes it."""
    anywhere = Destination().anywhere(stack)
    anywhere.tags_of(stack)
    if stack.repository:
        anywhere.repository_of(stack)
