"""A component's options, held against what its catalogue entry declares."""

import re
from collections.abc import Iterator

from imagebuild.errors import RecipeError, suggestion
from imagebuild.recipe.document import Value
from imagebuild.recipe.lint.vocabulary import is_shipped, items
from imagebuild.recipe.resolving.merged_component import MergedComponent
from imagebuild.recipe.stack import Option
from imagebuild.text.secrets import without_credentials


def resolve_options(merged: MergedComponent) -> dict[str, Option]:
    """Return each option in the shape of its default: a switch, a list or text."""
    for name, value in _options_named(merged):
        if name not in merged.defaults:
            message = f"{merged.name} has no option '{name}'"
            raise RecipeError(message, where=value.origin, remedy=suggestion(name, merged.defaults))
    return {option: _option(merged, option, default) for option, default in merged.defaults.items()}


def _options_named(merged: MergedComponent) -> Iterator[tuple[str, Value]]:
    """Yield each place that names an option, in cases that do not apply here too."""
    for part in (merged.document, *items(merged.document.get("cases"))):
        for key in ("options", "choices", "formats"):
            mapping = part.get(key)
            if mapping:
                named = mapping.entries.items()
                yield from ((name, value) for name, value in named if not is_shipped(value.origin))
        for check in items(part.get("checks")):
            each = check.get("each")
            if each and each.text:
                yield each.text, each


def _option(merged: MergedComponent, option: str, default: Value) -> Option:
    value = merged.option(option)
    if isinstance(value, bool):
        return value
    if isinstance(value, str):
        if default.text in ("true", "false"):
            message = f"{merged.name}'s option {option} cannot be '{value}'"
            raise merged.error(("options", option), message, "Write true or false.")
        return _allowed(merged, option, value)
    if not isinstance(default.data, tuple):
        message = f"{merged.name}'s option {option} is no list"
        raise merged.error(("options", option), message, "Give one value.")
    if default.data and not value:
        message = f"{merged.name}'s option {option} is empty"
        raise merged.error(("options", option), message, "Give at least one value.")
    return tuple(dict.fromkeys(_allowed(merged, option, word) for word in value))


def _allowed(merged: MergedComponent, option: str, value: str) -> str:
    choices, pattern = merged.spec.choices.get(option), merged.spec.formats.get(option)
    if value != without_credentials(value):
        message = f"{merged.name}'s option {option} has a credential, which its script would show"
        raise merged.error(("options", option), message, "Use a URL that needs none.")
    message = f"{merged.name}'s option {option} cannot be '{value}'"
    if pattern and not re.fullmatch(pattern, value):
        raise merged.error(("options", option), message, f"It must match /{pattern}/.")
    if choices is None or value in choices:
        return value
    if (dashed := value.replace("_", "-")) in choices:
        return dashed
    raise merged.error(("options", option), message, suggestion(value, choices))
