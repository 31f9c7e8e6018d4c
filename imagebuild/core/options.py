"""A component's options, held against what its catalogue entry declares."""

import re

from imagebuild.core.conditions import SWITCH
from imagebuild.core.draft import Draft
from imagebuild.errors import suggestion
from imagebuild.model.document import Value
from imagebuild.model.source import without_credentials
from imagebuild.model.stack import Option


def resolve_options(draft: Draft) -> dict[str, Option]:
    """Each has the shape of its default: a switch, a list or text."""
    declared = draft.entry.document.get("options") if draft.entry else None
    defaults = declared.entries if declared else {}
    for option in draft.spec.options:
        if option not in defaults:
            message = f"{draft.name} has no option '{option}'"
            raise draft.error(("options", option), message, suggestion(option, defaults))
    for index, check in enumerate(draft.spec.checks):
        if check.each and check.each not in defaults:
            message = f"{draft.name} has no option '{check.each}'"
            raise draft.error(("checks", index), message, suggestion(check.each, defaults))
    return {option: _option(draft, option, default) for option, default in defaults.items()}


def _option(draft: Draft, option: str, default: Value) -> Option:
    typed = draft.spec.options.get(option, default.plain() or "")  # null gives the default back
    if isinstance(default.data, tuple):
        words = re.findall(
            r"[^\s,]+", typed if isinstance(typed, str) else " ".join(map(str, typed))
        )
        if default.data and not words:
            message = f"{draft.name}'s option {option} is empty"
            raise draft.error(("options", option), message, "Give at least one value.")
        return tuple(dict.fromkeys(_allowed(draft, option, word) for word in words))
    if not isinstance(typed, str):
        message = f"{draft.name}'s option {option} is no list"
        raise draft.error(("options", option), message, "Give one value.")
    if default.text not in ("true", "false"):
        return _allowed(draft, option, typed)
    if typed.lower() not in SWITCH:
        message = f"{draft.name}'s option {option} cannot be '{typed}'"
        raise draft.error(("options", option), message, "Write true or false.")
    return SWITCH[typed.lower()] == "true"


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
