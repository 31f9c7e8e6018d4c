"""Load GOOD and BAD for `bisect`: a recipe, or a recipe at a git revision, with all its pins."""

from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import dataclass, field, replace
from pathlib import Path

from imagebuild.bisecting.ends import End
from imagebuild.errors import UsageError
from imagebuild.host.content import Content, whole
from imagebuild.pin_types import Pins
from imagebuild.pins import stated
from imagebuild.pins.locks import LockFile
from imagebuild.pins.resolver import PinResolver
from imagebuild.pins.target import Target
from imagebuild.pipeline import loading, sides
from imagebuild.recipe.loading.files import Files
from imagebuild.recipe.loading.project import Project
from imagebuild.recipe.resolving import matrix
from imagebuild.recipe.resolving.resolve import Overrides
from imagebuild.recipe.stack import Stack
from imagebuild.sources import git
from imagebuild.sources.kinds.git import GitSource
from imagebuild.sources.kinds.path import LocalSource
from imagebuild.update import privacy


@dataclass(frozen=True)
class EndLoader:
    project: Project
    overrides: Overrides
    resolver: PinResolver
    checkouts: ExitStack
    """Keeps each revision's files for as long as mixes may be built from them."""
    for_cache: bool = False
    """Whether compiles may be uploaded, so that git is asked which local files are private."""
    recorded: Pins | None = None
    """The pins of a published image, to use instead of the lock."""

    def load(self, typed: str) -> End:
        """Load NAME or NAME@REVISION. A pin that its lock lacks is resolved, and not written."""
        name, _, revision = typed.partition("@")
        if self.project.has_file(typed):  # A path may have an @ in it.
            return self._from_working_tree(typed)
        if not revision:
            return self._from_working_tree(name)
        there = self.checkouts.enter_context(
            git.revision(self.project.folder, revision, whole=True)
        )
        with sides.errors_at(self.project, revision, there):
            if found := sides.as_it_was(self.project, name, there):
                return self._load(typed, *found, _way_back(self.project.folder, there))
        remedy = "Choose a revision that has it."
        raise UsageError(f"there is no recipe '{name}' at {revision}", remedy=remedy)

    def _from_working_tree(self, name: str) -> End:
        """Unlike a revision, the working tree can hold files that git ignores."""
        end = self._load(name, self.project, name)
        return (
            replace(end, stack=privacy.marked(self.project, end.stack)) if self.for_cache else end
        )

    def _load(
        self, typed: str, project: Project, name: str, back: Callable[[Path], Path] = Path
    ) -> End:
        files = _Recording(project.files)
        project = project.seen_through(files)
        recipe = project.load(name, self.overrides)
        loading.require_one_variant(recipe.stacks)
        stack = _with_repositories_moved(recipe.stacks[0], back)
        if self.recorded:
            pins = self._as_recorded(stack, self.recorded)
        else:
            pins = self.resolver.complete(Target(stack, LockFile(project, recipe, writable=False)))
        layers = [project.document(path) for path in recipe.lineage]
        layers += [matrix.layer_for(path, value) for path, value in self.overrides.values]
        return End(typed, project, layers, stack, pins, dict(files.contents))

    def _as_recorded(self, stack: Stack, recorded: Pins) -> Pins:
        """Return the recorded pins, except where the recipe states one or names local files."""
        known = stated.known(stack, {})
        sources = {
            name: self.resolver.source(each)
            if isinstance(each.source, LocalSource)
            else known.sources.get(name) or recorded.sources.get(name, "")
            for name, each in stack.components.items()
            if each.source
        }
        store = self.resolver.services.sources
        folder = store.pin(stack.dockerfile.folder) if stack.dockerfile else None
        return replace(recorded.with_images(known.images), sources=sources, folder=folder)


@dataclass(frozen=True)
class _Recording:
    """A view of `beneath` that keeps what is read, so that every mix gets the same contents."""

    beneath: Files
    contents: dict[Path, Content] = field(default_factory=dict)

    def read(self, path: Path, limit: int = -1) -> bytes:
        if path not in self.contents:
            self.contents[path] = self.beneath.read(path, limit)
        return whole(self.contents[path])

    def content(self, path: Path) -> Content:
        if path not in self.contents:
            self.contents[path] = self.beneath.content(path)
        return self.contents[path]

    def is_file(self, path: Path) -> bool:
        return self.beneath.is_file(path)

    def names(self, folder: Path) -> list[str]:
        return self.beneath.names(folder)


def _way_back(folder: Path, there: Callable[[Path], Path]) -> Callable[[Path], Path]:
    """Return a function that maps a path in a checkout of the project to the working tree."""
    top = git.top_of(folder)
    root = there(top)
    return lambda path: top / path.relative_to(root) if path.is_relative_to(root) else path


def _with_repositories_moved(stack: Stack, back: Callable[[Path], Path]) -> Stack:
    """Return the stack with each `git: ../folder` found from the working tree, not a checkout."""
    components = dict(stack.components)
    for name, component in stack.components.items():
        source = component.source
        if isinstance(source, GitSource) and source.local:
            components[name] = replace(component, source=replace(source, local=back(source.local)))
    return replace(stack, components=components)
