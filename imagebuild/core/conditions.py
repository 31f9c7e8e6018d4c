"""The `when` of a version rule, a check, or a catalogue entry's case.

A condition names a subject and what must hold of it. The subject is a component, one of its
options (`ainic.route`), `base.rocm` or `gpu_targets`. What must hold is a range of versions, a
state (`built`, `from_base`, `present`, `absent`, of `unknown` version), or a value. `|` separates
alternatives, and `!` before them asks for a value that is none of them.
"""

import re
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass

from imagebuild.core import versions
from imagebuild.errors import suggestion
from imagebuild.model.recipe import ComponentSpec, Conditions
from imagebuild.model.stack import Stack


@dataclass(frozen=True)
class Fact:
    words: frozenset[str]
    version: versions.Version | None = None


Facts = Mapping[str, Fact]

SWITCH = dict.fromkeys(("true", "yes", "on", "1"), "true") | dict.fromkeys(
    ("false", "no", "off", "0"), "false"
)

_STATES = ("built", "from_base", "present", "absent", "unknown")
_ABSENT = Fact(frozenset({"absent"}))


def release_of(spec: ComponentSpec) -> str | None:
    """A catalogue's `tag: v{version}` is no release, where the recipe gives no version."""
    named = (spec.version, spec.tag, spec.branch, spec.commit)
    return next((text for text in named if text and "{version}" not in text), None)


def version_of(spec: ComponentSpec) -> versions.Version | None:
    return versions.of_release(release_of(spec), spec.naming)


def facts_of_component(name: str, spec: ComponentSpec) -> dict[str, Fact]:
    version = version_of(spec)
    states = {"present", "from_base" if spec.from_base else "built"} | (
        set() if version else {"unknown"}
    )
    facts = {name: Fact(frozenset({*states, release_of(spec) or "unknown"}), version)}
    for option, value in spec.options.items():
        words = {value, SWITCH.get(value.lower(), value)} if isinstance(value, str) else set(value)
        facts[f"{name}.{option}"] = Fact(frozenset(words))
    return facts


def facts_of_stack(stack: Stack) -> Facts:
    rocm, targets = stack.base.rocm, stack.gpu_targets
    facts = {"base.rocm": Fact(frozenset({rocm}), versions.parse(rocm))} if rocm else {}
    if targets:
        facts["gpu_targets"] = Fact(frozenset(target.split(":")[0] for target in targets))
    for component in stack.components.values():
        facts |= facts_of_component(component.name, component.spec)
    return facts


def hold(conditions: Conditions, facts: Facts) -> bool:
    return all(
        _holds(wanted, facts.get(subject, _ABSENT)) for subject, wanted in conditions.items()
    )


def mistakes(
    conditions: Conditions, facts: Facts, components: Collection[str]
) -> Iterator[tuple[str, str]]:
    """What could never hold, each with a remedy. It would switch a check off without a word."""
    known = {"base.rocm", "gpu_targets", *components, *facts}
    for subject, wanted in conditions.items():
        owner = subject.partition(".")[0]
        if subject not in known and (owner not in components or owner in facts):
            yield f"`when` names '{subject}', which is nothing here", suggestion(subject, known)
        for choice in _choices(wanted) if subject in components else ():
            if choice not in _STATES and not re.search(r"[\d/]", choice):
                yield f"{subject} cannot be '{choice}'", suggestion(choice, _STATES)


def _choices(wanted: str) -> list[str]:
    return [choice.strip() for choice in wanted.removeprefix("!").split("|")]


def _holds(wanted: str, fact: Fact) -> bool:
    if wanted.startswith("!"):
        return fact is not _ABSENT and not fact.words.issubset(_choices(wanted))
    return any(_is(choice, fact) for choice in _choices(wanted))


def _is(wanted: str, fact: Fact) -> bool:
    if versions.is_range(wanted):
        return fact.version is not None and versions.within(fact.version, wanted)
    return wanted in fact.words
