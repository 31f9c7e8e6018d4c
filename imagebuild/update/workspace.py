"""Holding the edits to a recipe and its locks in memory, and saving them all at once."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import TypeVar

from imagebuild.errors import ImagebuildError, RecipeError, SourceError
from imagebuild.host import disk
from imagebuild.pin_types import Lock
from imagebuild.pins.locks import LockFile
from imagebuild.pins.target import Target
from imagebuild.recipe.loading import views
from imagebuild.recipe.loading.files import read_text
from imagebuild.recipe.loading.project import Project, Recipe
from imagebuild.recipe.loading.text import TextFile
from imagebuild.update import editor, ownership, rendered
from imagebuild.update.edit import Edit

_ATTEMPTS = 50

T = TypeVar("T")


class Overtaken(SourceError):
    """Another process changed a file after it was read and before the changes were saved."""


def transaction(project: Project, change: Callable[[Project], T]) -> T:
    """Call `change`, which saves a Workspace of the project that it is given.

    If a file that it read changes before it saves, call it again on the new files. That way no run
    loses another's pins or edits, and none waits for another's downloads.
    """

    def attempt() -> T:
        return change(project.seen_through(views.Watched(project.files)))

    for _ in range(_ATTEMPTS - 1):
        with suppress(Overtaken):
            return attempt()
    return attempt()


@dataclass(frozen=True)
class _StagedLock(LockFile):
    """A lock file that records its pins in `changes` instead of on the disk."""

    changes: dict[Path, bytes] = field(default_factory=dict)

    def record(self, pins: Lock) -> None:
        if (content := self.with_pins(pins)) is not None:
            self.changes[self.path] = content


@dataclass(frozen=True)
class Workspace:
    """The recipe at `path` in the project `saved`, with `changes` that are not written yet."""

    saved: Project
    path: Path
    changes: dict[Path, bytes] = field(default_factory=dict)

    def targets(self) -> Sequence[Target]:
        """Return the recipe's stacks, each with its lock."""
        return self._targets(self._recipe)

    def descendants(self) -> Sequence[Target]:
        """Return the targets of the recipes that extend this one, parents first."""
        return [target for recipe in self._descendants for target in self._targets(recipe)]

    def edited(self, edits: Sequence[Edit]) -> "Workspace":
        """Return a workspace with `edits` applied.

        A shipped recipe is never changed: the project gets a recipe of that name which extends it.
        """
        if self.saved.is_shipped(self.path):
            path = self.saved.folder / self.path.name
            file = TextFile(path, f"schema: 1\nextends: {path.stem}\n")
        else:
            file = read_text(self._project.files, self.path)
        for edit in edits:
            file = file.holding(editor.apply(file.text, edit))
        return Workspace(self.saved, file.path, {**self.changes, file.path: file.encode()})

    def save(self, root: Path, *, render_new: bool, dry_run: bool = False) -> list[Path]:
        """Write recipes and locks, and render under `root`. Return what was or would be written."""
        if dry_run:
            return self._save(root, render_new=render_new, dry_run=True)
        with self._exclusively():
            files = self.saved.files
            changed = files.changed() if isinstance(files, views.Watched) else None
            if changed:
                message = "another process changed it while this command ran"
                remedy = "Run this again when nothing else writes to it."
                raise Overtaken(message, where=changed, remedy=remedy)
            return self._save(root, render_new=render_new, dry_run=False)

    @contextmanager
    def _exclusively(self) -> Iterator[None]:
        """Lock each folder that is written to. The fixed order rules out a deadlock."""
        paths = list(self.changes)
        if self.saved.folder.is_dir():  # Its lock also guards the rendered folders.
            paths.append(self.saved.folder / self.path.name)
        by_folder = {path.parent.resolve(): path for path in paths}
        with ExitStack() as held:
            for folder in sorted(by_folder):
                held.enter_context(disk.exclusively(by_folder[folder]))
            yield

    def _save(self, root: Path, *, render_new: bool, dry_run: bool) -> list[Path]:
        folders = {
            root / name: folder
            for recipe in (self._recipe, *self._descendants)
            if render_new or any(ownership.is_rendered(root / s.name) for s in recipe.stacks)
            for name, folder in rendered.folders(self._project, recipe).items()
            if render_new or ownership.is_rendered(root / name)
        }
        drifted: list[Path] = []
        changed_folders = []
        for path, folder in folders.items():
            if names := rendered.drift(folder, path):
                rendered.require_writable(folder, path)
                drifted += [path / name for name in names]
                changed_folders.append(path)
        if not dry_run:
            with disk.all_or_nothing([*self.changes, *drifted]):
                for path, content in self.changes.items():
                    disk.write(path, content)
                for path, folder in folders.items():
                    rendered.write(folder, path)
        return [*self.changes, *changed_folders]

    @cached_property
    def _project(self) -> Project:
        return self.saved.seen_through(views.with_changes(self.saved.files, self.changes))

    @cached_property
    def _recipe(self) -> Recipe:
        return self._project.load(self.path)

    @cached_property
    def _descendants(self) -> list[Recipe]:
        """Return the recipes that extend this one, parents first.

        Raise RecipeError if the changes break one. Skip one that was already broken.
        """
        found = []
        for path in self._project.own().values():
            try:
                if self.path.resolve() in map(Path.resolve, self._project.lineage(path)[1:]):
                    found.append(self._project.load(path))
            except RecipeError as error:
                if _can_load(self.saved, path):
                    named = (
                        replace(p, message=f"in {path.stem}: {p.message}") for p in error.problems
                    )
                    raise RecipeError.of(named) from None
        return sorted(found, key=lambda recipe: len(recipe.lineage))

    def _targets(self, recipe: Recipe) -> list[Target]:
        lock = _StagedLock(self._project, recipe, changes=self.changes)
        return [Target(stack, lock) for stack in recipe.stacks]


def _can_load(project: Project, path: Path) -> bool:
    try:
        project.load(path)
    except ImagebuildError:
        return False
    return True
