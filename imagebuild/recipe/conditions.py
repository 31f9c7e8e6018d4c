"""Evaluating the `when` of a version rule, a check, or a catalogue entry's case.

A condition maps a subject to a requirement. The subject is a component, one of its options
(`ainic.route`), `base.rocm` or `gpu_targets`. The requirement is a range of versions, a value, or
a state: `built`, `from_base`, `present`, `absent`, or `unknown` for a missing version. `|` or a
comma separates alternatives, and a leading `!` asks for a value that is none of them.
"""

import re
from collections.abc import Collection, Iterator
from dataclasses import replace

from imagebuild.errors import suggestion
from imagebuild.recipe import targets, versions
from imagebuild.recipe.facts import ABSENT, SWITCH, Fact, Facts
from imagebuild.recipe.spec import Conditions

_STATES = ("built", "from_base", "present", "absent", "unknown")
_STATES_OF_KIND = {"component": _STATES, "rocm": ("present", "absent", "unknown")}
_KINDS_WITH_VERSIONS = ("component", "rocm", "text")
_SIGNS = tuple("<>=!~^≥≤")
_COMMIT = re.compile(r"[0-9a-f]{7,40}")
_REF = re.compile(r"(?=.*[\d/])\w[\w./+~-]*")
_TWO_VERSIONS = re.compile(r"v?\d+(\.\d+)+(-|\.\.+)v?\d+(\.\d+)+")
_RANGE_REMEDY = "Write a version or a range, as in `7.1`, `>=7.1, <7.3` or `<7.0 | >=7.2`."


def hold(conditions: Conditions, facts: Facts) -> bool:
    """Return whether all of `conditions` are known to hold."""
    return all(
        _meets_requirement(wanted, facts.get(subject, ABSENT))
        for subject, wanted in conditions.items()
    )


def undecided(conditions: Conditions, facts: Facts) -> list[str]:
    """Return the subjects whose version is missing and would decide whether `conditions` hold."""
    answers = {
        subject: _meets_requirement(wanted, facts.get(subject, ABSENT))
        for subject, wanted in conditions.items()
    }
    if False in answers.values():
        return []
    return [subject for subject, answer in answers.items() if answer is None]


def mistakes(
    conditions: Conditions, facts: Facts, components: Collection[str]
) -> Iterator[tuple[str, str]]:
    """Yield a message and a remedy for each condition that could never hold.

    Such a condition would silently switch its check or rule off.
    """
    known = {"base.rocm", "gpu_targets", *components, *facts}
    for subject, wanted in conditions.items():
        component = subject.partition(".")[0]
        if subject in known:
            fact = facts.get(subject, ABSENT)
            _, choices = _parse_requirement(wanted, fact)
            for choice in choices:
                if remedy := _remedy_if_impossible(choice, fact):
                    yield f"in this `when`, {subject} cannot be '{choice}'", remedy
        elif component not in components or component in facts:
            remedy = suggestion(subject.lower(), known)
            yield f"`when` names '{subject}', which is not a known component or option", remedy


def _parse_requirement(wanted: str, fact: Fact) -> tuple[bool, list[str]]:
    """Return whether `wanted` is negated, and its alternatives."""
    wanted = wanted.strip()
    has_versions = fact.kind in _KINDS_WITH_VERSIONS
    is_negated = wanted.startswith("!")
    if wanted.startswith("!=") and has_versions and versions.is_range(wanted):
        is_negated = False
    elif is_negated:
        wanted = wanted.removeprefix("!").removeprefix("=").strip()
    if fact.kind == "text" and _is_among(wanted, fact.words):
        return is_negated, [wanted]
    alternatives = (text.strip() for text in re.split(r"\|\|?", wanted))
    return is_negated, [choice for text in alternatives for choice in _split_values(text, fact)]


def _split_values(text: str, fact: Fact) -> list[str]:
    """Split a list of values.

    A range stays whole. So does a mix of states and other values, which `mistakes` then rejects.
    """
    if _is_among(text, (*fact.words, *(fact.choices or ()))):
        return [text]
    is_free_text = fact.kind == "text" and fact.choices is None
    parts = [part.strip() for part in re.split(r"," if is_free_text else r"[\s,;]", text)]
    parts = [part for part in parts if part]
    has_sign = any(part.startswith(_SIGNS) for part in parts)
    is_mixed = len({_is_among(part, _STATES) for part in parts}) > 1
    return [text] if has_sign or is_mixed or not parts else parts


def _meets_requirement(wanted: str, fact: Fact) -> bool | None:
    """Return whether `wanted` holds, or None if that depends on a missing version."""
    is_negated, choices = _parse_requirement(wanted, fact)
    if not is_negated:
        return _matches_any(choices, fact)
    if all(_is_state(choice, fact) for choice in choices):
        return not _matches_any(choices, fact)
    if fact.kind in ("targets", "list"):
        singles = (replace(fact, words=frozenset({word})) for word in fact.words)
        return any(not _matches_any(choices, single) for single in singles)
    answer = _matches_any(choices, fact)
    if answer is None:
        return None
    return not answer and not _is_component_absent(fact)


def _matches_any(choices: list[str], fact: Fact) -> bool | None:
    """Return whether one of `choices` matches, or None if that depends on a missing version."""
    answers = [_matches(choice, fact) for choice in choices]
    if any(answers):
        return True
    return None if None in answers else False


def _matches(choice: str, fact: Fact) -> bool | None:
    """Return whether one alternative matches, or None if that depends on a missing version."""
    if _is_among(choice, fact.words):
        return True
    if _is_state(choice, fact):
        return _is_among(choice, fact.states)
    if fact.kind == "targets":
        return any(targets.agree(choice.lower(), target) for target in fact.words)
    if fact.kind == "component" and any(_is_same_commit(choice, word) for word in fact.words):
        return True
    bounds = _as_range(choice, fact)
    if bounds is None or _is_component_absent(fact):
        return False
    return None if fact.version is None else versions.within(fact.version, bounds)


def _as_range(choice: str, fact: Fact) -> str | None:
    """Return the range that `choice` stands for, or None if it is not about versions."""
    choice = choice.lower()
    if fact.kind not in _KINDS_WITH_VERSIONS:
        return None
    if versions.is_range(choice):
        return choice
    if fact.kind == "text":
        is_dotted = fact.version and re.fullmatch(r"v?\d{1,9}(\.\d{1,9})+", choice)
        return f"={choice}" if is_dotted else None
    if re.search(r"[/<>=]", choice) or _COMMIT.fullmatch(choice):
        return None
    if choice.endswith("+"):
        readings = [f">={choice.removesuffix('+')}"]
    else:
        readings = [f"={choice}.*", f"={choice}"]
    return next(filter(versions.is_range, readings), None)


def _remedy_if_impossible(choice: str, fact: Fact) -> str | None:
    """Return a remedy if no recipe could make `choice` true of this subject, or else None."""
    if _is_among(choice, fact.words) or _is_state(choice, fact):
        return None
    if not choice and fact.kind != "text":
        return "Say what must hold of it, or remove it from the `when`."
    if fact.kind == "switch":
        return None if choice.lower() in SWITCH else "Write true or false."
    if fact.kind == "targets":
        is_known = fact.choices is None or targets.without_features(choice.lower()) in fact.choices
        return None if is_known else suggestion(choice.lower(), fact.choices or ())
    if _TWO_VERSIONS.fullmatch(choice):
        return _RANGE_REMEDY
    bounds = _as_range(choice, fact)
    if fact.kind in ("text", "list") and not (bounds and choice.startswith(_SIGNS)):
        return _remedy_if_invalid_value(choice, fact)
    if bounds:
        return "No version meets all of these bounds." if versions.is_empty(bounds) else None
    if fact.kind == "component" and _REF.fullmatch(choice):
        return None
    if fact.kind == "component" and re.fullmatch(r"[\w-]+", choice):
        return suggestion(choice.lower(), {*_STATES, *fact.words})
    return _RANGE_REMEDY


def _remedy_if_invalid_value(choice: str, fact: Fact) -> str | None:
    """Return a remedy if the option can never have the value `choice`, or else None."""
    if fact.choices is not None:
        return None if _is_among(choice, fact.choices) else suggestion(choice, fact.choices)
    if choice.startswith(_SIGNS):
        return "Write values with | between them, and at most one ! before them all."
    if fact.pattern and choice and not re.fullmatch(fact.pattern, choice, re.IGNORECASE):
        return f"It must match /{fact.pattern}/."
    return None


def _is_component_absent(fact: Fact) -> bool:
    return not fact.words and fact.states == ABSENT.states


def _is_state(choice: str, fact: Fact) -> bool:
    if fact.kind in ("text", "list") and _is_among(choice, fact.choices or ()):
        return False
    return _is_among(choice, _STATES_OF_KIND.get(fact.kind, ("present", "absent")))


def _is_same_commit(first: str, second: str) -> bool:
    short, long = sorted((first.lower(), second.lower()), key=len)
    return bool(_COMMIT.fullmatch(short) and _COMMIT.fullmatch(long)) and long.startswith(short)


def _is_among(word: str, others: Collection[str]) -> bool:
    return any(_canonical(word) == _canonical(other) for other in others)


def _canonical(word: str) -> str:
    """Return a spelling that ignores case, `_` against `-`, and `yes` against `true`."""
    return SWITCH.get(word.lower(), word.lower().replace("_", "-"))
