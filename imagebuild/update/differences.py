"""What differs between two stacks, either of which may be known only from an image's labels."""

import json
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any, Literal

from imagebuild.checks import definitions
from imagebuild.oci.names import MANIFEST_LABEL
from imagebuild.pin_types import Pins
from imagebuild.recipe import versions
from imagebuild.recipe.source import GitRef, Lockable
from imagebuild.recipe.spec import NamingSpec
from imagebuild.recipe.stack import Stack
from imagebuild.steps import keys, manifest, reasons
from imagebuild.text.secrets import without_secrets

Kind = Literal["added", "removed", "upgrade", "downgrade", "changed"]
Fields = dict[str, dict[str, str]]
"""By subject, and then by the field's name."""

_PINS = ("commit", "sha256")


@dataclass(frozen=True)
class Side:
    """A recipe with the pins that it has, or an image. Neither, for one that does not exist yet."""

    name: str
    stack: Stack | None = None
    pins: Pins = field(default_factory=lambda: Pins(None, {}))
    labels: Mapping[str, str] = field(default_factory=dict)

    @property
    def manifest(self) -> dict[str, Any]:
        text = (
            manifest.render(self.stack, self.pins, {})
            if self.stack
            else self.labels.get(MANIFEST_LABEL)
        )
        return dict(json.loads(text or "{}"))


@dataclass(frozen=True)
class Change:
    subject: str
    field: str
    a: str | None
    b: str | None
    kind: Kind


@dataclass(frozen=True)
class Difference:
    a: str
    b: str
    changes: tuple[Change, ...]
    rebuilds: Mapping[str, str]
    """The steps that B has and A has not, with the reason."""
    reused: tuple[str, ...]
    warnings: tuple[str, ...]
    """What the version rules say of B."""


def between(a: Side, b: Side) -> Difference:
    old, new = _inputs(a, b), _inputs(b, a)
    rebuilds = {
        step: reasons.reason_to_build(inputs, [old[step]]) if step in old else "new"
        for step, inputs in new.items()
        if old.get(step) != inputs
    }
    reused = tuple(step for step in new if step not in rebuilds)
    warnings = tuple(each.message for each in b.stack.warnings) if b.stack else ()
    return Difference(a.name, b.name, tuple(_changes(a, b)), rebuilds, reused, warnings)


def _changes(a: Side, b: Side) -> Iterator[Change]:
    old, new = _fields(a.manifest), _fields(b.manifest)
    for side, fields in ((a, old), (b, new)) if a.stack and b.stack else ():
        assert side.stack is not None
        for subject, more in _beyond_the_manifest(side.stack).items():
            fields.setdefault(subject, {}).update(more)
    for subject in {**new, **old}:
        before, after = old.get(subject, {}), new.get(subject, {})
        if not (before and after) and "version" in {**before, **after}:
            kind: Kind = "added" if after else "removed"
            yield Change(subject, "version", before.get("version"), after.get("version"), kind)
            continue
        for name in {**after, **before}:
            pair = (before.get(name), after.get(name))
            if pair[0] != pair[1] and not _follows_version(name, before, after):
                yield Change(subject, name, *pair, _kind(name, *pair, _naming(subject, a, b)))


def _fields(described: Mapping[str, Any]) -> Fields:
    if not described:
        return {}
    recipe = {name: described.get(name) for name in ("gpu_targets", "apt")}
    subjects = {"base": described["base"], "recipe": recipe | {"env": described.get("env", {})}}
    subjects["builder"] = described.get("builder", {})
    for name, component in described["components"].items():
        patches = [
            f"{each['name']} ({each['sha256'][:8]})" for each in component.get("patches", ())
        ]
        subjects[name] = component | {"version": component["version"] or "any", "patches": patches}
        subjects[name] |= dict.fromkeys(("key", "image", "digest"))
    return {subject: dict(_flat(values)) for subject, values in subjects.items()}


def _flat(values: Mapping[str, Any], within: str = "") -> Iterator[tuple[str, str]]:
    for name, value in values.items():
        if isinstance(value, Mapping):
            yield from _flat(value, f"{within}{name}.")
        elif value not in (None, [], (), False):
            yield within + name, " ".join(value) if isinstance(value, list | tuple) else str(value)


def _beyond_the_manifest(stack: Stack) -> Fields:
    recipe = {
        "publish": {"repository": stack.repository, "tags": stack.tags},
        "labels": stack.labels,
    }
    recipe |= {"checks": {check.title: check.hash[:8] for check in definitions.of_stack(stack)}}
    allowed = stack.document.get("allow")
    fields = {"recipe": dict(_flat({**recipe, "allow": allowed and allowed.plain()}))}
    for name, component in stack.components.items():
        spec, is_git = component.spec, isinstance(component.source, GitRef)
        place = without_secrets((spec.git if is_git else spec.url or spec.file or spec.path) or "")
        own = {"source": place or None, "subdir": spec.subdir, "env": component.env}
        fields[name] = dict(_flat(own | {"build_apt": spec.build_apt, "run_apt": spec.run_apt}))
    return fields


def _follows_version(name: str, before: Mapping[str, str], after: Mapping[str, str]) -> bool:
    """A tag that only repeats the version says nothing new, nor a version that is the commit."""
    if name == "version":
        return all(fields.get("version") == fields.get("commit") for fields in (before, after))
    said = ((fields.get(name), fields.get("version")) for fields in (before, after))
    repeats = all(text is None or (version and text.endswith(version)) for text, version in said)
    return name in ("tag", "branch") and repeats and before.get("version") != after.get("version")


def _naming(subject: str, *sides: Side) -> NamingSpec:
    stacks = (side.stack for side in sides if side.stack and subject in side.stack.components)
    return next((stack.components[subject].spec.naming for stack in stacks), NamingSpec())


def _kind(name: str, a: str | None, b: str | None, naming: NamingSpec) -> Kind:
    if a is None or b is None:
        return "added" if a is None else "removed"
    if name == "image" and a.rpartition(":")[0] == b.rpartition(":")[0]:
        name, a, b = "version", a.rpartition(":")[2], b.rpartition(":")[2]
    old, new = versions.of_release(a, naming), versions.of_release(b, naming)
    if name not in ("version", "rocm") or not (old and new) or old == new:
        return "changed"
    return "upgrade" if new > old else "downgrade"


def _inputs(side: Side, other: Side) -> Mapping[str, Mapping[str, str]]:
    """What is not pinned is taken to be what the other side has under the same name."""
    if side.stack is None:
        return keys.recorded_inputs(side.labels)
    own, theirs = side.manifest, other.manifest

    def image_pin(key: str) -> str | None:
        ours, twin = own.get(key, {}), theirs.get(key, {})
        assumed = twin.get("digest") if twin.get("image") == ours.get("image") else None
        return str(ours["digest"] or assumed or ours["image"]) if ours else None

    sources = {}
    for name, component in side.stack.components.items():
        twin = theirs.get("components", {}).get(name, {})
        is_same = twin.get("version") == own["components"][name]["version"]
        assumed = next((twin[pin] for pin in _PINS if is_same and twin.get(pin)), None)
        unknown = (
            component.source.request.subject if isinstance(component.source, Lockable) else "local"
        )
        sources[name] = side.pins.sources.get(name) or assumed or unknown
    pins = Pins(image_pin("base") or "", sources, image_pin("builder"), side.pins.folder)
    return {each.name: each.inputs for each in keys.keyed_steps(side.stack, pins)}
