"""The `when` of a version rule, a check, or a catalogue entry's case.

A condition names a subject and what must hold of it. The subject is a component, one of its
options (`ainic.route`), `base.rocm` or `gpu_targets`. What must hold is a range of versions, a
state (`built`, `from_base`, `present`, `absent`, of `unknown` version), or a value. `|` separates
alternatives.
"""

from collections.abc import Mapping
from dataclasses import dataclass

from imagebuild.core import versions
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
        any(_holds(choice.strip(), facts.get(subject, _ABSENT)) for choice in wanted.split("|"))
        for subject, wanted in conditions.items()
    )


def _holds(wanted: str, fact: Fact) -> bool:
    if versions.is_range(wanted):
        return fact.version is not None and versions.within(fact.version, wanted)
    return wanted in fact.words
