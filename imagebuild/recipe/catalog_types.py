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


def has_script(component: Value) -> bool:
    """Return whether a component, as a recipe or an entry writes it, has a script in its keys."""
    return bool(component.text_at("build") or component.text_at("install"))


@dataclass(frozen=True)
class Catalog:
    names: frozenset[str]
    entry: Callable[[str], Entry]
    rules: tuple[RuleSpec, ...]
    """The version rules that are not part of any component."""
    yields: Callable[[str], bool] = lambda _name: False
    """Tells whether the shipped entry of a name gives way to a component with its own script.

    Recipes defined components of these names before the entries were shipped, and must keep their
    meaning.
    """
