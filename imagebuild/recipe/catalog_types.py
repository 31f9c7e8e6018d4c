"""The catalogue: components as data."""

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
    document: Value
    scripts: Mapping[str, Script]
    """Its `build` and its `install`, where they are files beside it."""


@dataclass(frozen=True)
class Catalog:
    names: frozenset[str]
    entry: Callable[[str], Entry]
    rules: tuple[RuleSpec, ...]
    """Those that belong to no one component."""
