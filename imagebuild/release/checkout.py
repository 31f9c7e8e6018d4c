"""Whether an image is the one that a recipe and its lock describe, and a commit of them."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

from imagebuild import resources
from imagebuild.errors import ImagebuildError, SourceError
from imagebuild.host.local_path import LocalPath, walk_source
from imagebuild.pins.locks import LockFile
from imagebuild.pins.resolver import PinResolver
from imagebuild.pins.target import Target
from imagebuild.recipe.loading.files import Edited
from imagebuild.recipe.loading.project import SHIPPED, Project
from imagebuild.recipe.loading.views import Watched
from imagebuild.recipe.revision import Revision
from imagebuild.recipe.stack import Stack
from imagebuild.sources import git
from imagebuild.sources.kinds.path import LocalSource
from imagebuild.steps import keys


@dataclass(frozen=True)
class Checkout:
    """One stack's files on this machine, together with the options of the present run.

    It reads the project when it is first asked, after a build has locked.
    """

    project: Project
    path: Path
    """The recipe's file."""
    target: Target
    """The stack and the pins of this run, with its options applied."""
    options: tuple[str, ...]
    """The options that may change the image, as they go on the record."""
    resolver: PinResolver
    is_building: bool = False
    """Whether every key that it is asked about is the key of `target`."""

    @property
    def revision(self) -> Revision:
        """The state of the files, with all the options, whether or not they change the image."""
        return Revision(self._commit, self._has_edits or bool(self.options), self.options)

    @property
    def as_written(self) -> Stack | None:
        """The stack without the options, or None if there is none without them."""
        stacks = self._lock.recipe.stacks if self._lock else ()
        return next((each for each in stacks if each.name == self.target.stack.name), None)

    def revision_of(self, key: str) -> Revision | None:
        """Return how the checkout gives the image with this key, or None if it gives another."""
        if (self.is_building and not self.options) or key == self._key_as_written:
            return Revision(self._commit, self._has_edits)
        if self.is_building or (self.options and key == self._key_with_options):
            return self.revision
        return None

    @cached_property
    def _files(self) -> Watched:
        return Watched(self.project.files)

    @cached_property
    def _lock(self) -> LockFile | None:
        """Load the recipe without the options, and so learn which files it is made from."""
        project = self.project.seen_through(self._files)
        with suppress(ImagebuildError):  # It may be whole only with the options.
            lock = LockFile(project, project.load(self.path), writable=False)
            lock.read()
            return lock
        return None

    @cached_property
    def _key_as_written(self) -> str | None:
        stack, lock = self.as_written, self._lock
        if not (stack and lock):
            return None
        # Ask upstream for nothing that this run would not ask for anyway.
        unpinned = {*stack.requests} - lock.read().keys()
        is_asked = self.is_building and unpinned <= {*self.target.stack.requests}
        return self._key(Target(stack, lock), locked=self.resolver.locked or not is_asked)

    @cached_property
    def _key_with_options(self) -> str | None:
        return self._key(self.target, locked=True)

    def _key(self, target: Target, *, locked: bool) -> str | None:
        try:
            pins = replace(self.resolver, locked=locked).complete(target)
        except (ImagebuildError, OSError):  # This machine lacks a pin, a source or the base.
            return None
        return keys.keyed_steps(target.stack, pins)[-1].key

    @cached_property
    def _commit(self) -> str | None:
        return git.head(self.project.folder)

    @cached_property
    def _has_edits(self) -> bool:
        """Tell whether a file that the image is made from differs from the commit's."""
        if self._commit is None:
            return False
        stack, lock = self.as_written, self._lock
        if not (stack and lock):
            return True
        read = {path for path in self._files.paths() if not self._is_shipped(path)}
        names = {f"{path.stem}.lock" for path in lock.recipe.lineage}
        locks = {path for path in read if path.name in names}
        files = {path.resolve() for path in read - locks}
        try:
            if self._has_moved_pins(stack, lock, locks):
                return True
            top = git.top_of(self.project.folder)
            changed = git.uncommitted(top)
            tracked = git.tracked(top, files)
        except SourceError:
            return True
        for path in files:
            is_changed = not changed.isdisjoint((path, *path.parents))  # A parent is a submodule.
            if is_changed or (path.is_file() and path not in tracked):
                return True
        return any(_is_touched(source, changed) for source in _local_sources(stack))

    def _has_moved_pins(self, stack: Stack, lock: LockFile, paths: set[Path]) -> bool:
        """Tell whether a pin of the commit has changed. One that a build has added is no edit."""
        at_head = Edited(self.project.files, {path: git.committed(path) for path in paths})
        then, now = replace(lock, project=self.project.seen_through(at_head)).read(), lock.read()
        return any(then[key] != now.get(key) for key in then.keys() & stack.requests)

    def _is_shipped(self, path: Path) -> bool:
        is_recipe = path.is_relative_to(SHIPPED) and self.project.is_shipped(SHIPPED / path.name)
        return is_recipe or path.is_relative_to(resources.DATA)


def _local_sources(stack: Stack) -> Iterator[LocalPath]:
    yield from (c.source for c in stack.components.values() if isinstance(c.source, LocalSource))
    if stack.dockerfile:
        yield stack.dockerfile.folder


def _is_touched(source: LocalPath, changed: set[Path]) -> bool:
    """Tell whether one of the changed paths belongs to the source, or did until it was deleted."""
    root = source.path.resolve()
    inside = {path for path in changed if path.is_relative_to(root) or root.is_relative_to(path)}
    if not inside:
        return False
    if any(root.is_relative_to(path) or not path.exists() for path in inside):
        return True
    return any(path in inside for _, path in walk_source(source))
