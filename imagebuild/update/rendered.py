"""Writing the rendered folders under dockerfiles/, and finding the files that are out of date."""

import shutil
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

from imagebuild.errors import Problem, UsageError
from imagebuild.host import disk
from imagebuild.host.content import Content, chunks, read
from imagebuild.host.local_path import LocalPath
from imagebuild.pins import stated
from imagebuild.pins.locks import LockFile
from imagebuild.recipe.loading.project import Project, Recipe
from imagebuild.steps import standalone
from imagebuild.steps.standalone import IGNORE_FILE, PRIVATE, SOURCE_COPY, Folder
from imagebuild.update import ownership, privacy
from imagebuild.update.ownership import LIST, PRIVATE_LIST

# Git must ignore a private file before it arrives. The files that say what was written come last.
_ORDER = {IGNORE_FILE: -1, PRIVATE_LIST: 1, "Dockerfile": 1, LIST: 2}


@dataclass(frozen=True)
class _WantedFile:
    """A file of a rendered folder: its content, or the path to copy it from."""

    content: Content | Path

    def same_as(self, path: Path) -> bool:
        wanted = self.content
        if isinstance(wanted, Path) and wanted.is_symlink():
            return path.is_symlink() and disk.link_target(wanted) == disk.link_target(path)
        if path.is_symlink() or not path.is_file():
            return False
        if not isinstance(wanted, Path):
            return not disk.is_executable(path) and read(path) == wanted
        has_same_mode = disk.is_executable(wanted) == disk.is_executable(path)
        return has_same_mode and disk.sha256(wanted) == disk.sha256(path)

    def write(self, path: Path) -> None:
        if isinstance(self.content, Path):
            shutil.copy2(self.content, path, follow_symlinks=False)
        else:
            with path.open("wb") as file:
                file.writelines(chunks(self.content))


@dataclass(frozen=True)
class _Changes:
    """What would make a folder match its recipe."""

    to_write: dict[str, _WantedFile]
    to_remove: set[str]
    in_the_way: list[Problem]


def folders(project: Project, recipe: Recipe) -> dict[str, Folder]:
    """Render the recipe with its lock, and return the folder of each stack by name."""
    lock = LockFile(project, recipe).read()
    return {
        each.name: standalone.render(
            each, stated.known(each, lock), privacy.local_files(project, each)
        )
        for each in recipe.stacks
    }


def names_under(root: Path) -> list[str]:
    """Return the names of the folders under `root` that imagebuild rendered."""
    return sorted(path.name for path in root.glob("*") if ownership.is_rendered(path))


def drift(folder: Folder, root: Path, *, as_cloned: bool = False) -> list[str]:
    """Return the files under `root` that are missing, different or no longer wanted.

    With `as_cloned`, leave out the private copies, which no clone of the project has.
    """
    changes = _changes(folder, root)
    names = sorted({*changes.to_write, *changes.to_remove})
    return [name for name in names if not (as_cloned and _is_private(name))]


def require_writable(folder: Folder, root: Path) -> None:
    """Raise UsageError if one of the user's files is in the way of `write`."""
    if problems := _changes(folder, root).in_the_way:
        raise UsageError.of(problems)


def write(folder: Folder, root: Path) -> None:
    """Make `root` match `folder`. Replace and delete only the files that imagebuild wrote."""
    changes = _changes(folder, root)
    if changes.in_the_way:
        raise UsageError.of(changes.in_the_way)
    names = sorted(changes.to_write, key=lambda name: _ORDER.get(name, 0))
    root.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=root, prefix=".partial-") as staging:
        Path(staging, ".gitignore").write_text("*\n")  # A run that is killed leaves this behind.
        for number, name in enumerate(names):
            changes.to_write[name].write(Path(staging, str(number)))
        for name in sorted(changes.to_remove, key=lambda name: abs(_ORDER.get(name, 0))):
            _remove(root, name)
        for number, name in enumerate(names):
            (root / name).parent.mkdir(parents=True, exist_ok=True)
            Path(staging, str(number)).replace(root / name)
    if not any(root.iterdir()):
        root.rmdir()


def _changes(folder: Folder, root: Path) -> _Changes:
    wanted = dict(_wanted_files(folder))
    present = ownership.present(root)
    ours = ownership.written(root, present, wanted)
    for listing, is_private in ((LIST, False), (PRIVATE_LIST, True)):
        if names := [name for name in wanted if _is_private(name) == is_private]:
            wanted[listing] = _WantedFile(ownership.as_list(names))
    to_write = {
        name: file
        for name, file in wanted.items()
        if name not in present or not file.same_as(root / name)
    }
    to_remove = ours - wanted.keys()
    theirs = present - ours
    if any(map(_is_private, theirs)):
        to_remove.discard(IGNORE_FILE)
    if "Dockerfile" in present and not ownership.is_rendered(root):
        theirs.add("Dockerfile")  # The user has taken it over.
    return _Changes(to_write, to_remove, list(_in_the_way(root, theirs, wanted, set(to_write))))


def _in_the_way(
    root: Path, theirs: set[str], wanted: dict[str, _WantedFile], to_write: set[str]
) -> Iterator[Problem]:
    """Yield a problem for each of the user's files that would be lost, or would join a source."""
    remedy = "Move it away, or choose another folder with --output."
    folders_to_write = {parent for name in to_write for parent in _parents(name)}
    sources = {found["folder"] for found in map(SOURCE_COPY.fullmatch, wanted) if found}
    for name in sorted(theirs):
        if name in folders_to_write or not to_write.isdisjoint((name, *_parents(name))):
            what = "Dockerfile" if name == "Dockerfile" else "file"
            yield Problem(f"imagebuild did not write this {what}", str(root / name), remedy)
        elif name not in wanted and not sources.isdisjoint(_parents(name)):
            message = "`docker build` would take this for a part of the source, which lacks it"
            yield Problem(message, str(root / name), "Move it away, or delete it.")


def _is_private(name: str) -> bool:
    return name.startswith(PRIVATE) and name != IGNORE_FILE


def _parents(name: str) -> list[str]:
    return [str(parent) for parent in PurePosixPath(name).parents[:-1]]


def _wanted_files(folder: Folder) -> Iterator[tuple[str, _WantedFile]]:
    for name, content in folder.items():
        if not isinstance(content, LocalPath):
            yield name, _WantedFile(content)
        else:
            for rest, file in privacy.files_of(content).items():
                yield name + rest, _WantedFile(file)


def _remove(root: Path, name: str) -> None:
    """Delete a file, and the folders under `root` that this leaves empty."""
    (root / name).unlink()
    for parent in _parents(name):
        if any((root / parent).iterdir()):
            break
        (root / parent).rmdir()
