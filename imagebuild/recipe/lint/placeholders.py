"""Finding the `{placeholders}` in a recipe that nothing would fill."""

import re
from collections.abc import Collection, Iterator

from imagebuild.errors import suggestion
from imagebuild.recipe import tags
from imagebuild.recipe.document import Value
from imagebuild.recipe.lint.findings import Finding
from imagebuild.recipe.lint.vocabulary import Vocabulary, intended_name
from imagebuild.recipe.resolving.merged_component import MergedComponent
from imagebuild.recipe.source import SOURCE_KEYS
from imagebuild.recipe.stack import Stack

_PLACEHOLDER = re.compile(r"(?<![$%])\{ *([A-Za-z_][\w.-]*) *\}")
_SOURCE_PLACEHOLDERS = ("version", "series")
_ENV_PLACEHOLDERS = ("prefix", "version", "rocm_path")
_ALL_PLACEHOLDERS = ("version", "series", "prefix", "each", "recipe")


def check_component(merged: MergedComponent, vocabulary: Vocabulary) -> Iterator[Finding]:
    """Yield a finding for each placeholder in a component that would stay unfilled."""
    document = merged.document
    for key in (*SOURCE_KEYS, "prefix", "from_base"):
        yield from _unfilled(document.get(key), _SOURCE_PLACEHOLDERS, is_free_text=key == "path")
    yield from _unfilled(document.get("env"), _ENV_PLACEHOLDERS, has_paths=True)
    yield from _in_check_names(document)
    yield from _never_filled(document, "args", f"{{{merged.name}.prefix}}")
    for rule in document.items_at("rules"):
        yield from _unfilled(
            rule.get("reason"), {"base.rocm", "gpu_targets", *vocabulary.components}
        )

    has_prefix = merged.spec.kind == "prefix" or merged.spec.from_base
    for variable, text in merged.spec.env.items():
        for name, is_there in (("version", merged.version), ("prefix", has_prefix)):
            if f"{{{name}}}" in text and not is_there:
                message = f"{merged.name} has no {name} to fill into {variable}"
                remedy = f"Give it one, or write the value without {{{name}}}."
                yield Finding(message, document.origin_of("env", variable), remedy)


def check_recipe(stack: Stack, vocabulary: Vocabulary) -> Iterator[Finding]:
    """Yield the unfilled placeholders outside the components. Raise RecipeError for a bad tag."""
    # Give every component a dummy version: a missing one is an error only when publishing.
    image = tags.ImageInfo(stack.name, "0" * 64, dict.fromkeys(vocabulary.components, "1"))
    tags.Destination().anywhere(stack).tags_of(stack, image)
    yield from _unfilled(stack.document.get("base", "rocm_path"), (), is_free_text=False)
    yield from _in_check_names(stack.document)
    yield from _never_filled(stack.document, "env", "{NAME.prefix}")
    yield from _never_filled(stack.document, "labels")


def _in_check_names(owner: Value) -> Iterator[Finding]:
    for check in owner.items_at("checks"):
        name = check.get("name")
        has_each = check.text_at("each") is not None
        yield from _unfilled(name, ("each",), is_free_text=not has_each)
        if name and "{each}" in (name.text or "") and not has_each:
            message = f"the check '{name.text}' has no `each` to fill its name"
            yield Finding(message, name.origin, "Add `each: OPTION`, or rename the check.")


def _unfilled(
    value: Value | None,
    filled: Collection[str],
    *,
    is_free_text: bool = True,
    has_paths: bool = False,
) -> Iterator[Finding]:
    """Yield a finding for each placeholder that is not among `filled`.

    Free text may have braces of its own, so there only the likely typos count.
    """
    for text in _with_children(value):
        for match in _PLACEHOLDER.finditer(text.text or ""):
            if match[0][1:-1] in filled or (has_paths and match[0].endswith(".prefix}")):
                continue
            if (
                not is_free_text
                or intended_name(match[1], filled)
                or match[1] in _SOURCE_PLACEHOLDERS
            ):
                remedy = (
                    suggestion(match[1].lower(), filled) if filled else "Write the value itself."
                )
                # In free text, only a misspelling is surely a mistake.
                is_error = not is_free_text or any(_is_misspelt(match[1], each) for each in filled)
                yield Finding(f"nothing fills {match[0]} here", text.origin, remedy, is_error)


def _is_misspelt(typed: str, name: str) -> bool:
    if name == "rocm_path":  # Recipes older than this placeholder may hold `{ROCM_PATH}` as text.
        return False
    return len(typed) <= len(name) + 1 and intended_name(typed, [name]) is not None


def _never_filled(owner: Value, key: str, for_prefix: str | None = None) -> Iterator[Finding]:
    """Yield a warning for each placeholder of another field that is written under `key`.

    `for_prefix` is what to write there in place of {prefix}, if paths are filled in there.
    """
    for text in _with_children(owner.get(key)):
        for name in _PLACEHOLDER.findall(text.text or ""):
            is_path = name == "rocm_path" or name.endswith(".prefix")
            if name in _ALL_PLACEHOLDERS or (is_path and not for_prefix):
                message = f"{{{name}}} is not filled in this `{key}`, and stays as typed"
                instead = for_prefix if name == "prefix" and for_prefix else "the value itself"
                yield Finding(message, text.origin, f"Write {instead}.", is_error=False)


def _with_children(value: Value | None) -> list[Value]:
    """Return `value` and its direct items or entries."""
    return [value, *value.items, *value.entries.values()] if value else []
