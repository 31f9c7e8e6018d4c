"""The names that a recipe may use: its own, its ancestors' and the catalogue's."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from difflib import SequenceMatcher
from functools import cached_property

from imagebuild.recipe import targets
from imagebuild.recipe.catalog_types import Catalog
from imagebuild.recipe.document import Value


@dataclass(frozen=True)
class Vocabulary:
    """The layers of one stack and the catalogue, with the names that they define."""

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
        """Return the component names of the catalogue and of every layer, even removed ones."""
        return self.catalog.names | {name for name, _ in self._components_in_layers()}

    @cached_property
    def gpu_targets(self) -> frozenset[str]:
        """Return the targets that ROCm supports, and any others that a layer builds for."""
        keys = ("gpu_targets", "gpu_targets+")
        paths = [path for key in keys for path in ((key,), ("matrix", key))]
        typed = (layer.get(*path) for layer in self.layers for path in paths)
        text = " ".join(str(value.plain()) for value in typed if value).lower()
        return targets.known(self.catalog.rules) | set(re.findall(r"gfx[0-9a-f]+", text))

    def rules(self) -> Iterator[str]:
        """Yield the names of all components' rules. This reads the whole catalogue."""
        typed = [value for _, value in self._components_in_layers()]
        entries = [self.catalog.entry(name).document for name in sorted(self.catalog.names)]
        for component in (*typed, *entries):
            for part in (component, *component.items_listed_or_added("cases")):
                for rule in part.items_listed_or_added("rules"):
                    if name := rule.text_at("name"):
                        yield name

    def _components_in_layers(self) -> Iterator[tuple[str, Value]]:
        for layer in self.layers:
            for name, value in layer.entries_at("components").items():
                if value.data is not None:
                    yield name, value


def intended_name(typed: str, known: Iterable[str]) -> str | None:
    """Return the known name that `typed` is almost surely a typo of, if there is one."""

    def likeness(name: str) -> float:
        if sorted(typed.lower()) == sorted(name.lower()):  # The same letters in another order.
            return 1
        return SequenceMatcher(None, typed.lower(), name.lower()).ratio()

    nearest = max(sorted(known), key=likeness, default=None)
    return nearest if nearest and likeness(nearest) >= 0.8 else None
