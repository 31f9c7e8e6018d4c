"""The facts about a recipe that conditions are tested against."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace
from typing import Literal

from imagebuild.recipe import versions
from imagebuild.recipe.spec import ComponentSpec
from imagebuild.recipe.stack import Option, Stack


@dataclass(frozen=True)
class Fact:
    """What is known about one subject of a `when`: a component, an option or the platform."""

    words: frozenset[str]
    """Its values. For a component, these are its version, tag, branch and commit."""
    version: versions.Version | None = None
    kind: Literal["component", "rocm", "targets", "switch", "text", "list"] = "component"
    states: frozenset[str] = frozenset({"present"})
    choices: Collection[str] | None = None
    """The values that it could have, where those are known."""
    pattern: str | None = None


Facts = Mapping[str, Fact]

ABSENT = Fact(frozenset(), states=frozenset({"absent"}))

SWITCH = dict.fromkeys(("true", "yes", "on", "1"), "true") | dict.fromkeys(
    ("false", "no", "off", "0"), "false"
)


def release_of(spec: ComponentSpec) -> str | None:
    """Return the component's version, tag, branch or commit, skipping any that has {version}."""
    return next(iter(_names_of_source(spec)), None)


def version_of(spec: ComponentSpec) -> versions.Version | None:
    return versions.of_release(release_of(spec), spec.naming)


def facts_of_component(
    name: str, spec: ComponentSpec, options: Mapping[str, Option] | None = None
) -> dict[str, Fact]:
    """Return the facts of a component and its options. `options` defaults to those of `spec`."""
    version = version_of(spec)
    states = {"present", "from_base" if spec.from_base else "built"}
    if version is None:
        states.add("unknown")
    facts = {name: Fact(frozenset(_names_of_source(spec)), version, states=frozenset(states))}
    for option, value in (spec.options if options is None else options).items():
        facts[f"{name}.{option}"] = replace(
            _fact_of_option(value),
            choices=spec.choices.get(option),
            pattern=spec.formats.get(option),
        )
    return facts


def facts_of_platform(rocm: str | None, gpu_targets: Collection[str]) -> dict[str, Fact]:
    """Return the facts of `base.rocm` and `gpu_targets`."""
    version = versions.parse(rocm) if rocm else None
    states = _presence(rocm) if version else _presence(rocm) | {"unknown"}
    return {
        "base.rocm": Fact(frozenset([rocm] if rocm else []), version, "rocm", states),
        "gpu_targets": Fact(frozenset(gpu_targets), None, "targets", _presence(gpu_targets)),
    }


def facts_of_stack(stack: Stack) -> Facts:
    facts = facts_of_platform(stack.base.rocm, stack.gpu_targets)
    for component in stack.components.values():
        facts |= facts_of_component(component.name, component.spec, component.options)
    return facts


def when_absent(fact: Fact) -> Fact:
    """Return `fact` as it would be in a recipe that lacks its component."""
    return replace(fact, words=ABSENT.words, version=None, states=ABSENT.states)


def _names_of_source(spec: ComponentSpec) -> list[str]:
    named = (spec.version, spec.tag, spec.branch, spec.commit)
    return [text for text in named if text and "{version}" not in text]


def _fact_of_option(value: Option) -> Fact:
    if isinstance(value, bool):
        return Fact(frozenset({str(value).lower()}), kind="switch")
    if isinstance(value, str):
        return Fact(frozenset({value}), versions.parse(value), "text", _presence(value))
    return Fact(frozenset(value), None, "list", _presence(value))


def _presence(value: object) -> frozenset[str]:
    return frozenset({"present" if value else "absent"})
