"""Validating a component's options against those that its catalogue entry declares."""

import re
from collections.abc import Iterator

from imagebuild.errors import RecipeError, suggestion
from imagebuild.recipe.document import Value
from imagebuild.recipe.loading.catalog import is_shipped
from imagebuild.recipe.resolving.merged_component import MergedComponent
from imagebuild.recipe.stack import Option
from imagebuild.text.secrets import without_credentials


def resolve_options(merged: MergedComponent) -> dict[str, Option]:
    """Return each option as a switch, a list or text, like its default."""
    for name, value in _options_named(merged):
        if name not in merged.defaults:
            message = f"{merged.name} has no option '{name}'"
            raise RecipeError(message, where=value.origin, remedy=suggestion(name, merged.defaults))
    return {
        option: _resolve_option(merged, option, default)
        for option, default in merged.defaults.items()
    }


def _options_named(merged: MergedComponent) -> Iterator[tuple[str, Value]]:
    """Yield each use of an option's name, even in cases that do not apply."""
    for part in (merged.document, *merged.document.items_at("cases")):
        for key in ("options", "choices", "formats"):
            for name, value in part.entries_at(key).items():
                if not is_shipped(value.origin):
                    yield name.removesuffix("+"), value
        for check in part.items_listed_or_added("checks"):
            each = check.get("each")
            if each and each.text:
                yield each.text, each


def _resolve_option(merged: MergedComponent, option: str, default: Value) -> Option:
    value = merged.option(option)
    if isinstance(value, bool):
        return value
    if isinstance(value, str):
        if default.text in ("true", "false"):
            raise _option_error(merged, option, f"cannot be '{value}'", "Write true or false.")
        return _checked_value(merged, option, value)
    if not isinstance(default.data, tuple):
        raise _option_error(merged, option, "cannot be a list", "Give one value.")
    if default.data and not value:
        raise _option_error(merged, option, "is empty", "Give at least one value.")
    return tuple(dict.fromkeys(_checked_value(merged, option, word) for word in value))


def _checked_value(merged: MergedComponent, option: str, value: str) -> str:
    """Return `value` as the option's `choices` spell it. Raise RecipeError if it is not allowed."""
    if value != without_credentials(value):
        problem = "has a credential, which its script would show"
        raise _option_error(merged, option, problem, "Use a URL without credentials.")
    pattern = merged.spec.formats.get(option)
    if pattern and not re.fullmatch(pattern, value):
        raise _option_error(merged, option, f"cannot be '{value}'", f"It must match /{pattern}/.")
    choices = merged.spec.choices.get(option)
    if choices is None or value in choices:
        return value
    dashed = value.replace("_", "-")
    if dashed in choices:
        return dashed
    raise _option_error(merged, option, f"cannot be '{value}'", suggestion(value, choices))


def _option_error(merged: MergedComponent, option: str, problem: str, remedy: str) -> RecipeError:
    return merged.error(("options", option), f"{merged.name}'s option {option} {problem}", remedy)
