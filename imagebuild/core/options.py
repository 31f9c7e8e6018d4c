"""A component's options, held against what its catalogue entry declares."""

import re
from collections.abc import Iterator

from imagebuild.core.draft import Draft
from imagebuild.core.vocabulary import is_shipped, items
from imagebuild.errors import RecipeError, suggestion
from imagebuild.model.document import Value
from imagebuild.model.source import without_credentials
from imagebuild.model.stack import Option


def resolve_options(draft: Draft) -> dict[str, Option]:
    """Return each option in the shape of its default: a switch, a list or text."""
    for name, value in _options_named(draft):
        if name not in draft.defaults:
            message = f"{draft.name} has no option '{name}'"
            raise RecipeError(message, where=value.origin, remedy=suggestion(name, draft.defaults))
    return {option: _option(draft, option, default) for option, default in draft.defaults.items()}


def _options_named(draft: Draft) -> Iterator[tuple[str, Value]]:
    """Yield each place that names an option, in cases that do not apply here too."""
    for part in (draft.document, *items(draft.document.get("cases"))):
        for key in ("options", "choices", "formats"):
            mapping = part.get(key)
            if mapping:
                named = mapping.entries.items()
                yield from ((name, value) for name, value in named if not is_shipped(value.origin))
        for check in items(part.get("checks")):
            each = check.get("each")
            if each and each.text:
                yield each.text, each


def _option(draft: Draft, option: str, default: Value) -> Option:
    value = draft.option(option)
    if isinstance(value, bool):
        return value
    if isinstance(value, str):
        if default.text in ("true", "false"):
            message = f"{draft.name}'s option {option} cannot be '{value}'"
            raise draft.error(("options", option), message, "Write true or false.")
        return _allowed(draft, option, value)
    if not isinstance(default.data, tuple):
        message = f"{draft.name}'s option {option} is no list"
        raise draft.error(("options", option), message, "Give one value.")
    if default.data and not value:
        message = f"{draft.name}'s option {option} is empty"
        raise draft.error(("options", option), message, "Give at least one value.")
    return tuple(dict.fromkeys(_allowed(draft, option, word) for word in value))


def _allowed(draft: Draft, option: str, value: str) -> str:
    choices, pattern = draft.spec.choices.get(option), draft.spec.formats.get(option)
    if value != without_credentials(value):
        message = f"{draft.name}'s option {option} has a credential, which its script would show"
        raise draft.error(("options", option), message, "Use a URL that needs none.")
    message = f"{draft.name}'s option {option} cannot be '{value}'"
    if pattern and not re.fullmatch(pattern, value):
        raise draft.error(("options", option), message, f"It must match /{pattern}/.")
    if choices is None or value in choices:
        return value
    if (dashed := value.replace("_", "-")) in choices:
        return dashed
    raise draft.error(("options", option), message, suggestion(value, choices))
