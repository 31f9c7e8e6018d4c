"""The types of the catalogue, which holds the ready-made component definitions."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path

from imagebuild.recipe.document import Value
from imagebuild.recipe.spec import RuleSpec


@dataclass(frozen=True)
class Script:
    file: Path
    text: str

    @property
    def is_template(self) -> bool:
        return self.file.suffix == ".j2"


@dataclass(frozen=True)
class Entry:
    """One component of the catalogue: its component.yaml and its scripts."""

    document: Value
    scripts: Mapping[str, Script]
    """The script files beside component.yaml, under the keys `build` and `install`."""


@dataclass(frozen=True)
class Catalog:
    names: frozenset[str]
    entry: Callable[[str], Entry]
    rules: tuple[RuleSpec, ...]
    """The version rules that are not part of any component."""
