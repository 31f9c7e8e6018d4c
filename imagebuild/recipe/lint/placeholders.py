"""Finding the `{placeholders}` in a recipe that nothing would fill."""

import re
from collections.abc import Collection, Iterator

from imagebuild.errors import suggestion
from imagebuild.recipe import tags
from imagebuild.recipe.document import Value
from imagebuild.recipe.lint.findings import Finding
from imagebuild.recipe.lint.vocabulary import Vocabulary, items, slip_of
from imagebuild.recipe.resolving.merged_component import MergedComponent
from imagebuild.recipe.stack import Stack

_PLACEHOLDER = re.compile(r"(?<![$%])\{ *([A-Za-z_][\w.-]*) *\}")
_OF_SOURCE = ("version", "series")
_OF_ENV = ("prefix", "version")
_ALL = ("version", "series", "prefix", "each", "recipe")


def of_component(merged: MergedComponent, words: Vocabulary) -> Iterator[Finding]:
    """Yield what would stay unfilled in one component."""
    document = merged.document
    for key in ("url", "mirrors", "git", "tag", "branch", "file", "prefix", "from_base"):
        yield from _unfilled(document.get(key), _OF_SOURCE, is_free_text=False)
    yield from _unfilled(document.get("path"), _OF_SOURCE)
    yield from _unfilled(document.get("env"), _OF_ENV)
    yield from _of_checks(document)
    yield from _never_filled(document, "args")
    for rule in items(document.get("rules")):
        yield from _unfilled(rule.get("reason"), {"base.rocm", "gpu_targets", *words.components})

    has_prefix = merged.spec.kind == "prefix" or merged.spec.from_base
    for variable, text in merged.spec.env.items():
        for name, is_there in (("version", merged.version), ("prefix", has_prefix)):
            if f"{{{name}}}" in text and not is_there:
                message = f"{merged.name} has no {name} to fill into {variable}"
                remedy = f"Give it one, or write the value without {{{name}}}."
                yield Finding(message, document.origin_of("env", variable), remedy)


def of_recipe(stack: Stack, words: Vocabulary) -> Iterator[Finding]:
    """Yield what would stay unfilled outside the components. Raise RecipeError for a bad tag."""
    # Whether this recipe has a component's version matters only once it is published.
    subject = tags.ImageInfo(stack.name, "0" * 64, dict.fromkeys(words.components, "1"))
    tags.Destination().anywhere(stack).tags_of(stack, subject)
    yield from _unfilled(stack.document.get("base", "rocm_path"), (), is_free_text=False)
    yield from _of_checks(stack.document)
    yield from _never_filled(stack.document, "env")
    yield from _never_filled(stack.document, "labels")


def _of_checks(owner: Value) -> Iterator[Finding]:
    for check in items(owner.get("checks")):
        name = check.get("name")
        yield from _unfilled(name, ("each",), is_free_text=not _has_each(check))
        if name and "{each}" in (name.text or "") and not _has_each(check):
            message = f"the check '{name.text}' has no `each` to fill its name"
            yield Finding(message, name.origin, "Add `each: OPTION`, or rename the check.")


def _has_each(check: Value) -> bool:
    each = check.get("each")
    return each is not None and each.text is not None


def _unfilled(
    value: Value | None, filled: Collection[str], *, is_free_text: bool = True
) -> Iterator[Finding]:
    """Yield unknown placeholders. Free text may have braces of its own, so only slips count."""
    for text in _texts(value):
        for match in _PLACEHOLDER.finditer(text.text or ""):
            if match[0][1:-1] in filled:
                continue
            if not is_free_text or slip_of(match[1], filled) or match[1] in _OF_SOURCE:
                remedy = suggestion(match[1].lower(), filled) if filled else "Write it out."
                # In free text, only a misspelling is surely a mistake.
                is_error = not is_free_text or any(_is_misspelt(match[1], each) for each in filled)
                yield Finding(f"nothing fills {match[0]} here", text.origin, remedy, is_error)


def _is_misspelt(typed: str, name: str) -> bool:
    return len(typed) <= len(name) + 1 and slip_of(typed, [name]) is not None


def _never_filled(owner: Value, key: str) -> Iterator[Finding]:
    for text in _texts(owner.get(key)):
        for name in _PLACEHOLDER.findall(text.text or ""):
            if name in _ALL:
                message = f"{{{name}}} is not filled in this `{key}`, and stays as typed"
                yield Finding(message, text.origin, "Write the value out.", is_error=False)


def _texts(value: Value | None) -> list[Value]:
    return [value, *items(value), *value.entries.values()] if value else []
