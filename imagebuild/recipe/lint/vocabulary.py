"""The names that a recipe may use: its own, its ancestors' and the catalogue's."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from difflib import SequenceMatcher
from functools import cached_property

from imagebuild import resources
from imagebuild.recipe import targets
from imagebuild.recipe.catalog_types import Catalog
from imagebuild.recipe.document import Origin, Value

_SHIPPED_CATALOGUE = resources.DATA / "catalog"


@dataclass(frozen=True)
class Vocabulary:
    catalog: Catalog
    files: Sequence[Value]
    """The recipe's files, its furthest ancestor first."""
    changes: Sequence[Value] = ()
    """The layers that the matrix and `--set` put over them."""

    @property
    def layers(self) -> list[Value]:
        return [*self.files, *self.changes]

    @cached_property
    def components(self) -> frozenset[str]:
        """Name the components of the catalogue and of every layer, even if one was removed."""
        return self.catalog.names | {name for name, _ in self._typed_components()}

    @cached_property
    def gpu_targets(self) -> frozenset[str]:
        """Name the targets that some ROCm has, and any other that a layer builds for."""
        paths = (("gpu_targets",), ("matrix", "gpu_targets"))
        typed = (layer.get(*path) for layer in self.layers for path in paths)
        text = " ".join(str(value.plain()) for value in typed if value).lower()
        return targets.known(self.catalog.rules) | set(re.findall(r"gfx[0-9a-f]+", text))

    def rules(self) -> Iterator[str]:
        """Yield the names of all components' rules. This reads the whole catalogue."""
        typed = [value for _, value in self._typed_components()]
        entries = [self.catalog.entry(name).document for name in sorted(self.catalog.names)]
        for component in (*typed, *entries):
            for part in (component, *items(component.get("cases"))):
                names = (rule.get("name") for rule in items(part.get("rules")))
                yield from (name.text for name in names if name and name.text)

    def _typed_components(self) -> Iterator[tuple[str, Value]]:
        for layer in self.layers:
            listed = layer.get("components")
            for name, value in listed.entries.items() if listed else ():
                if value.data is not None:
                    yield name, value


def items(value: Value | None) -> tuple[Value, ...]:
    """Return the items of a list, and none for any other value."""
    return value.data if value and isinstance(value.data, tuple) else ()


def is_shipped(origin: Origin) -> bool:
    """Say whether a value comes from imagebuild's own catalogue, which a user cannot mend."""
    return origin.file is not None and origin.file.is_relative_to(_SHIPPED_CATALOGUE)


def slip_of(typed: str, known: Iterable[str]) -> str | None:
    """Return the known name that `typed` is almost surely a slip for, if there is one."""

    def likeness(name: str) -> float:
        if sorted(typed.lower()) == sorted(name.lower()):
            return 1
        return SequenceMatcher(None, typed.lower(), name.lower()).ratio()

    nearest = max(sorted(known), key=likeness, default=None)
    return nearest if nearest and likeness(nearest) >= 0.8 else None
