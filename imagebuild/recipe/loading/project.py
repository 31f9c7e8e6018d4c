"""Finding a project's recipes, and loading each with its ancestors."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import cache, cached_property
from pathlib import Path

from imagebuild import resources
from imagebuild.errors import Problem, RecipeError, UsageError, suggestion
from imagebuild.recipe.catalog_types import Catalog
from imagebuild.recipe.document import Origin, Value
from imagebuild.recipe.loading import catalog, documents
from imagebuild.recipe.loading.files import Disk, Files, read_text
from imagebuild.recipe.resolving.resolve import Overrides, Resolver
from imagebuild.recipe.spec import SCHEMA_VERSION
from imagebuild.recipe.stack import Stack
from imagebuild.sources.kinds.path import LocalSource

NAME = r"[A-Za-z0-9_][A-Za-z0-9_.-]{0,99}"
SUFFIXES = (".yaml", ".yml")
MAX_ANCESTORS = 64

# The shipped recipes are inside the package in a wheel, and beside it in a checkout.
SHIPPED = next(filter(Path.is_dir, (resources.DATA / "recipes", resources.DATA.parent / "recipes")))


@dataclass(frozen=True)
class Recipe:
    """A recipe file and the stacks that it resolves to."""

    lineage: tuple[Path, ...]
    """Its own file, and then its ancestors'."""
    stacks: tuple[Stack, ...]
    """One, or one for each matrix variant that was asked for."""

    @property
    def path(self) -> Path:
        return self.lineage[0]

    @property
    def name(self) -> str:
        return self.path.stem


@dataclass(frozen=True)
class Project:
    """A folder of recipes, together with the recipes and the catalogue that imagebuild ships."""

    folder: Path = Path("recipes")
    files: Files = field(default_factory=Disk)
    own_folders: tuple[Path, ...] = ()
    """The folders that imagebuild writes to. They are left out of `path` sources."""
    _documents: dict[Path, Value] = field(default_factory=dict, init=False, repr=False)

    def seen_through(self, files: Files) -> "Project":
        """Return the same project, read from `files`."""
        return replace(self, files=files)

    def own(self) -> Mapping[str, Path]:
        """Return the paths of the project's own recipes, by name."""
        return self._own

    def available(self) -> Mapping[str, Path]:
        """Return the project's own recipes, and the shipped ones that they do not hide."""
        return dict(sorted({**self._shipped, **self._own}.items()))

    def all(self) -> Mapping[str, Path]:
        """Return the recipes for `--all`: the project's own, or the shipped ones if it has none."""
        return self._own or self._shipped

    def is_shipped(self, path: Path) -> bool:
        return path.parent == SHIPPED and self.folder.resolve() != SHIPPED.resolve()

    def has(self, typed: str) -> bool:
        """Return whether `typed` names a recipe, or may name one of its matrix variants."""
        return self._file_of(typed) is not None

    def has_file(self, typed: str) -> bool:
        """Return whether `typed` is a recipe's own name or path, and not a variant's name."""
        return self._find(typed) is not None

    def locate(self, typed: str) -> Path:
        """Return the file of the recipe or variant `typed`. Raise UsageError if there is none."""
        return self._find(typed) or self.load(typed).path

    def load(self, typed: str | Path, overrides: Overrides | None = None) -> Recipe:
        """Load a recipe by its name or path, or a single matrix variant by its name."""
        path = self._file_of(str(typed))
        if path is None:
            message = f"there is no recipe '{typed}' in {self.folder} or among the shipped recipes"
            raise UsageError(message, remedy=suggestion(Path(typed).name, self.available()))
        recipe = self._resolve(path, overrides or Overrides())
        if self.has_file(str(typed)):
            return recipe
        if chosen := tuple(stack for stack in recipe.stacks if stack.name == typed):
            return replace(recipe, stacks=chosen)
        remedy = suggestion(str(typed), [stack.name for stack in recipe.stacks])
        raise UsageError(f"there is no recipe or variant '{typed}'", remedy=remedy)

    def lineage(self, path: Path) -> tuple[Path, ...]:
        """Return `path`, then the file that it extends, and so on."""
        found = [path]
        while name := self.document(found[-1]).text_at("extends"):
            child = found[-1]
            origin = self.document(child).origin_of("extends")
            parent = self._find(name, child)
            if parent is None:
                message = f"there is no recipe '{name}' to extend"
                remedy = suggestion(name, self.available().keys() - {child.stem})
                raise RecipeError(message, where=origin, remedy=remedy)
            if parent.resolve() in map(Path.resolve, found):
                cycle = " -> ".join(each.stem for each in (*found, parent))
                message = f"recipes extend each other in a cycle: {cycle}"
                raise RecipeError(message, where=origin, remedy="Remove one of these `extends`.")
            if len(found) > MAX_ANCESTORS:
                message = f"the recipe has more ancestors than the limit of {MAX_ANCESTORS}"
                raise RecipeError(message, where=path, remedy="Extend an earlier one directly.")
            found.append(parent)
        return tuple(found)

    def document(self, path: Path) -> Value:
        """Return the content of one recipe file, not merged with its ancestors."""
        if path not in self._documents:
            self._documents[path] = _recipe_document(documents.read(read_text(self.files, path)))
        return self._documents[path]

    @cached_property
    def catalog(self) -> Catalog:
        return catalog.load(self.files, self.folder / "components")

    def _resolve(self, path: Path, overrides: Overrides) -> Recipe:
        if not re.fullmatch(NAME, path.stem):
            remedy = "Rename it, with only letters, digits and . _ -"
            raise RecipeError(
                "the file name is not valid as an image tag", where=path, remedy=remedy
            )
        lineage = self.lineage(path)
        content = cache(self.files.content)  # The variants of a matrix share their files.
        resolver = Resolver(self.catalog, content, self._local_path, overrides)
        stacks = resolver.stacks(path.stem, [self.document(each) for each in reversed(lineage)])
        if missing := [problem for stack in stacks for problem in _missing_paths(stack)]:
            raise RecipeError.of(missing)
        return Recipe(lineage, stacks)

    def _file_of(self, typed: str) -> Path | None:
        """Return the recipe file for a name or a path, or for a variant's name: `RECIPE-VALUES`."""
        if path := self._find(typed):
            return path
        if "/" in typed:
            return None
        with_matrix = [
            path
            for name, path in self.available().items()
            if typed.startswith(f"{name}-") and self._has_matrix(path)
        ]
        return with_matrix[-1] if with_matrix else None  # The last has the longest name.

    def _has_matrix(self, path: Path) -> bool:
        return any(self.document(each).get("matrix") for each in self.lineage(path))

    def _local_path(self, path: Path) -> LocalSource:
        return LocalSource(path, path.is_file(), self.own_folders)

    def _find(self, typed: str, child: Path | None = None) -> Path | None:
        """Return the recipe file for a name or a path, which `child` may give in its `extends`.

        A recipe that extends its own name extends the shipped recipe of that name.
        """
        origin = Origin(child)
        is_path = typed.lower().endswith(SUFFIXES)
        name = typed.rpartition(".")[0] if is_path else typed
        choices = [origin.path_to(typed)] if is_path else []
        if "/" in name or (child and not is_path):
            choices += [origin.path_to(typed + suffix) for suffix in SUFFIXES]
        choices += [known[name] for known in (self._own, self._shipped) if name in known]
        found = [path for path in choices if self.files.is_file(path)]
        others = [path for path in found if not child or path.resolve() != child.resolve()]
        return next(iter(others or found), None)

    @cached_property
    def _own(self) -> Mapping[str, Path]:
        return self._recipes_in(self.folder)

    @cached_property
    def _shipped(self) -> Mapping[str, Path]:
        return self._recipes_in(SHIPPED)

    def _recipes_in(self, folder: Path) -> Mapping[str, Path]:
        found: dict[str, Path] = {}
        for path in (folder / name for name in self.files.names(folder)):
            if path.suffix.lower() in SUFFIXES and not path.name.startswith("."):
                if path.stem in found:
                    message = f"{found[path.stem].name} and {path.name} have the same recipe name"
                    raise RecipeError(message, where=folder, remedy="Keep one of them.")
                found[path.stem] = path
        return found


def _recipe_document(document: Value) -> Value:
    """Check the outline of a recipe file, and drop the top-level keys that have no effect."""
    if not document.entries:
        message = "the file is empty" if not document.data else "a recipe must be a mapping"
        remedy = "It needs at least `base: {image: ...}`, or `extends`."
        raise RecipeError(message, where=document.origin, remedy=remedy)
    require_known_format(document, "recipe")
    # As in a Compose file, these keys are there to hold anchors.
    anchors = (key for key in document.entries if key.startswith(("x-", ".")))
    # `components:` with all its lines commented out is not meant to remove the parent's.
    blank = (key for key, value in document.entries.items() if value.is_blank)
    return document.without([*anchors, *blank])


def require_known_format(document: Value, what: str) -> None:
    """Raise RecipeError if a recipe or a lock has a `schema` that this release cannot read."""
    stated = document.get("schema")
    if stated and stated.data is not None and stated.text not in ("1", "1.0"):
        is_newer = re.fullmatch(r"([2-9]|[1-9]\d+)(\.\d+)?", stated.text or "")
        raise RecipeError(
            f"the {what} has schema {stated.plain()}, and this imagebuild reads {SCHEMA_VERSION}",
            where=stated.origin,
            remedy="Upgrade imagebuild." if is_newer else f"Write `schema: {SCHEMA_VERSION}`.",
        )


def _missing_paths(stack: Stack) -> Iterator[Problem]:
    if (
        stack.dockerfile
        and stack.document.get("context")
        and not stack.dockerfile.folder.path.is_dir()
    ):
        yield Problem(
            f"the context {stack.dockerfile.folder} is not a directory",
            str(stack.document.origin_of("context")),
            "The path is relative to the file that names it.",
        )
    for name, component in stack.components.items():
        if isinstance(component.source, LocalSource) and not component.source.path.exists():
            yield Problem(
                f"{name}'s source {component.source.path} does not exist",
                str(stack.document.origin_of("components", name, "path")),
                "The path is relative to the file that names it.",
            )
