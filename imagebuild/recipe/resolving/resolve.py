"""From the layers of a recipe to its stacks: one, or one for each matrix variant."""

import math
import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from graphlib import CycleError, TopologicalSorter
from itertools import product
from pathlib import Path
from typing import TypeVar

from imagebuild.errors import Problem, RecipeError, UsageError, suggestion
from imagebuild.host.local_path import LocalPath
from imagebuild.oci.reference import parse_image
from imagebuild.recipe import facts, layout
from imagebuild.recipe.catalog_types import Catalog
from imagebuild.recipe.document import Origin, Value, nested
from imagebuild.recipe.lint import (
    findings,
    floors,
    mentions,
    names,
    placeholders,
    rules,
    whens,
    withheld,
)
from imagebuild.recipe.lint.dockerfile import require_built_on_stack
from imagebuild.recipe.lint.vocabulary import Vocabulary, is_shipped
from imagebuild.recipe.resolving import component
from imagebuild.recipe.resolving.component import Surroundings
from imagebuild.recipe.resolving.merge import merge_all
from imagebuild.recipe.resolving.merged_component import MergedComponent
from imagebuild.recipe.resolving.validate import validate, with_conditions_as_text
from imagebuild.recipe.spec import RecipeSpec
from imagebuild.recipe.stack import Base, Component, OwnDockerfile, Stack

MAX_VARIANTS = 256

T = TypeVar("T")
R = TypeVar("R")


@dataclass(frozen=True)
class Overrides:
    """What `--set` and `--source` change, for one run."""

    values: tuple[tuple[str, Value], ...] = ()
    sources: Mapping[str, Path] = field(default_factory=dict)

    def __bool__(self) -> bool:
        return bool(self.values or self.sources)


@dataclass(frozen=True)
class Resolver:
    catalog: Catalog
    read: Callable[[Path], bytes]
    local: Callable[[Path], LocalPath]
    overrides: Overrides = field(default_factory=Overrides)
    search: withheld.Search = field(default=mentions.search)

    def stacks(self, recipe: str, layers: Sequence[Value]) -> tuple[Stack, ...]:
        """`layers` are the recipe's files, its furthest ancestor first."""
        changes = [layer_for(path, value) for path, value in self.overrides.values]
        overridden = {_full_path(path) for path, _ in self.overrides.values}
        variants = _variants(merge_all([*layers, *changes]).get("matrix"), overridden)
        return tuple(
            self._stack(
                recipe, recipe + suffix, Vocabulary(self.catalog, layers, [*choices, *changes])
            )
            for suffix, choices in variants
        )

    def _stack(self, recipe: str, name: str, words: Vocabulary) -> Stack:
        problems: list[Problem] = []
        layers = words.layers
        document = with_conditions_as_text(merge_all(layers))
        listed = document.get("components")
        # Components are validated one by one, over their catalogue entries.
        bare = {key: Value({}, v.origin) for key, v in listed.entries.items()} if listed else {}
        outline = dict(document.entries)
        if listed and listed.entries:
            outline["components"] = Value(bare, listed.origin)
        specs = _gather(
            [RecipeSpec], lambda s: validate(s, Value(outline, document.origin)), problems
        )
        merged_components = _gather(bare, lambda each: self._merged(each, layers), problems)
        known = _facts(specs, merged_components)
        merged_components = _gather(
            merged_components, lambda each: self._with_cases(each, known), problems
        )
        # What a slip in a name leads to would only hide the slip, so such a component stops here.
        warnings: list[Problem] = []
        sound = _gather(
            merged_components, lambda each: _with_sound_names(each, words, warnings), problems
        )
        around = Surroundings(frozenset(bare), self.read, self.local, self.overrides.sources)
        components = _gather(sound, lambda each: component.resolve(each, around), problems)
        bases = _gather(specs, lambda each: _base(each, document), problems)
        if problems:
            raise RecipeError.of(problems)
        self._check_sources_named(components)

        spec = specs[0]
        merged = Value(
            {merged.name: merged.document for merged in merged_components}, document.origin
        )
        stack = Stack(
            name=name,
            recipe=recipe,
            description=" ".join((spec.description or "").split()) or None,
            base=bases[0],
            dockerfile=self._dockerfile(spec, document),
            builder=_builder(spec, bases[0], document),
            gpu_targets=tuple(sorted(spec.gpu_targets)),
            apt=spec.apt,
            env=spec.env,
            labels=spec.labels,
            components=_in_order(components),
            checks=spec.checks,
            repository=spec.publish.repository,
            tags=spec.publish.tags,
            document=Value({**document.entries, "components": merged}, document.origin),
            warnings=(
                *warnings,
                *(
                    warning
                    for merged in merged_components
                    for warning in component.warnings(merged)
                ),
            ),
        )
        layout.check(stack)
        warnings = findings.settle(self._findings(stack, merged_components, words, spec.allow))
        stack = replace(stack, warnings=(*stack.warnings, *warnings))
        return rules.enforce(stack, self.catalog.rules, spec.allow, words.rules())

    def _merged(self, name: str, layers: Sequence[Value]) -> MergedComponent:
        own: list[Value] = []
        for layer in layers:
            listed, value = layer.get("components"), layer.get("components", name)
            if (listed and listed.data is None) or (value and value.data is None):
                own = []
            elif value and value.text is not None:  # `ucx: 1.18.0`
                own.append(nested(["version"], value))
            elif value:
                own.append(value)
        entry = self.catalog.entry(name) if name in self.catalog.names else None
        return MergedComponent.before_cases(name, entry, own)

    def _with_cases(self, merged: MergedComponent, known: facts.Facts) -> MergedComponent:
        name, entry, merged = merged.name, merged.entry, merged.with_cases(known)
        if not (entry or merged.spec.build or merged.spec.install or merged.spec.from_base):
            remedy = f"{suggestion(name, self.catalog.names)} Or define it here, with a `build`."
            raise merged.error((), f"'{name}' is not in the catalogue, and has no `build`", remedy)
        return merged

    def _dockerfile(self, spec: RecipeSpec, document: Value) -> OwnDockerfile | None:
        if spec.dockerfile is None:
            return None
        origin = document.origin_of("dockerfile")
        path = origin.path_to(spec.dockerfile)
        try:
            text = self.read(path).decode("utf-8-sig", "replace").replace("\r\n", "\n")
        except OSError as error:
            remedy = "Name the file, relative to the recipe."
            raise RecipeError(
                f"cannot read {path}: {error.strerror}", where=origin, remedy=remedy
            ) from None
        require_built_on_stack(text, path)
        return OwnDockerfile(text, self.local(path.parent).as_context_of(path.name))

    def _findings(
        self,
        stack: Stack,
        merged_components: Sequence[MergedComponent],
        words: Vocabulary,
        allowed: Sequence[str],
    ) -> Iterator[findings.Finding]:
        """Yield all that the stack would pass over in silence."""
        yield from names.of_removals(words)
        yield from names.of_each(stack)
        yield from placeholders.of_recipe(stack, words)
        yield from whens.check(stack, merged_components, words, allowed)
        for merged in merged_components:
            yield from floors.check(stack, merged, words)
            resolved, is_known = stack.components[merged.name], _has_shipped_build(merged)
            yield from withheld.check(stack, resolved, self.search, is_known=is_known)

    def _check_sources_named(self, components: Iterable[Component]) -> None:
        built = {each.name for each in components if each.build}
        for name in sorted(self.overrides.sources.keys() - built):
            message = f"the recipe builds no component called '{name}'"
            raise UsageError(message, where=f"--source {name}", remedy=suggestion(name, built))


def layer_for(path: str, value: Value) -> Value:
    """The layer that sets one dotted path, as `--set` and `matrix` name it."""
    return nested(_full_path(path), value)


def _full_path(path: str) -> tuple[str, ...]:
    first, _, rest = path.partition(".")
    if first in ("labels", "matrix") and rest:  # their keys have dots of their own
        return (first, rest)
    is_top = first in RecipeSpec.model_fields or first == "schema"
    return tuple(path.split(".")) if is_top else ("components", *path.split("."))


def _gather(items: Iterable[T], work: Callable[[T], R], problems: list[Problem]) -> list[R]:
    """The results of `work`. Its errors go to `problems`, so that all are reported at once."""
    results = []
    for item in items:
        try:
            results.append(work(item))
        except RecipeError as error:
            problems += error.problems
    return results


def _facts(
    specs: Sequence[RecipeSpec], merged_components: Iterable[MergedComponent]
) -> facts.Facts:
    """Return what a case can ask about: the recipe as it is before any case applies."""
    known = {
        subject: fact for merged in merged_components for subject, fact in merged.facts.items()
    }
    for spec in specs:
        known |= facts.facts_of_platform(spec.base.rocm, spec.gpu_targets)
    return known


def _with_sound_names(
    merged: MergedComponent, words: Vocabulary, warnings: list[Problem]
) -> MergedComponent:
    """Return `draft` and add to `warnings`. Raise RecipeError for a name that matches nothing."""
    found = [*names.of_needs(merged, words), *placeholders.of_component(merged, words)]
    warnings += findings.settle(found)
    return merged


def _has_shipped_build(merged: MergedComponent) -> bool:
    script = merged.entry.scripts.get("build") if merged.entry else None
    return script is not None and merged.spec.build is None and is_shipped(Origin(script.file))


def _check_axes(matrix: Value) -> None:
    """Raise RecipeError for an axis whose values would make no difference to the variants."""
    seen: dict[tuple[str, ...], str] = {}
    for path, values in matrix.entries.items():
        full = _full_path(path)
        if full[0] in ("extends", "matrix", "schema"):
            remedy = "Write a recipe for each value."
            raise RecipeError(f"a matrix cannot vary {path}", where=values.origin, remedy=remedy)
        if full[0] == "components" and len(full) == 2:
            full = (*full, "version")
        if seen.setdefault(full, path) != path:
            message = f"the matrix has both {seen[full]} and {path}, which are one value"
            raise RecipeError(message, where=values.origin, remedy="Keep one of them.")


def _variants(
    matrix: Value | None, overridden: set[tuple[str, ...]]
) -> Iterator[tuple[str, list[Value]]]:
    """Each variant's name suffix, and the layers that make it."""
    if matrix:
        _check_axes(matrix)
    axes = {}
    for path, values in matrix.entries.items() if matrix else ():
        if not (
            isinstance(values.data, tuple) and values.data and all(v.text for v in values.data)
        ):
            remedy = "Write it as `ainic.version: [A, B]`."
            raise RecipeError(f"matrix.{path} must list values", where=values.origin, remedy=remedy)
        if _full_path(path) not in overridden:
            axes[path] = values.data
    count = math.prod(map(len, axes.values()))
    if matrix and count > MAX_VARIANTS:
        message = f"the matrix has {count} variants, and the limit is {MAX_VARIANTS}"
        raise RecipeError(message, where=matrix.origin, remedy="Split it into several recipes.")
    seen = set()
    for values_ in product(*axes.values()):
        suffix = "".join("-" + re.sub(r"[^\w.-]+", "-", v.text or "", flags=re.A) for v in values_)
        if suffix in seen:
            message = f"two variants of the matrix would both end in '{suffix}'"
            raise RecipeError(message, where=values_[0].origin, remedy="List each value once.")
        seen.add(suffix)
        yield suffix, [layer_for(path, value) for path, value in zip(axes, values_, strict=True)]


def _base(spec: RecipeSpec, document: Value) -> Base:
    origin = document.origin_of("base", "image")
    image = parse_image(spec.base.image, origin)
    return Base(image, origin, spec.base.rocm, spec.base.rocm_path, spec.base.platform)


def _builder(spec: RecipeSpec, base: Base, document: Value) -> Base | None:
    if spec.builder is None:
        return None
    origin = document.origin_of("builder")
    return replace(base, image=parse_image(spec.builder, origin), origin=origin)


def _in_order(components: Iterable[Component]) -> dict[str, Component]:
    """Needs first, and otherwise by name: the order in which they were typed changes nothing."""
    by_name = {each.name: each for each in components}
    graph = TopologicalSorter({name: each.needs for name, each in by_name.items()})
    try:
        graph.prepare()
    except CycleError as error:
        cycle = error.args[1][::-1]
        raise RecipeError(
            f"components need each other in a cycle: {' -> '.join(cycle)}",
            where=by_name[cycle[0]].origin,
            remedy="Take one of these out of the other's `needs`.",
        ) from None
    ordered: dict[str, Component] = {}
    while graph.is_active():
        ready = sorted(graph.get_ready())
        ordered |= {name: by_name[name] for name in ready}
        graph.done(*ready)
    return ordered
