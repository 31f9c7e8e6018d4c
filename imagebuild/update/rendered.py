"""Writing the rendered folders under dockerfiles/, and finding the files that are out of date."""

import shutil
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from imagebuild.errors import UsageError
from imagebuild.host import disk
from imagebuild.host.local_path import LocalPath, walk_source
from imagebuild.pins import stated
from imagebuild.pins.locks import LockFile
from imagebuild.recipe.loading.project import Project, Recipe
from imagebuild.steps import standalone
from imagebuild.steps.standalone import Folder

_SIGNATURE = b"Written by `imagebuild render`"
_MANAGED_PATHS = ("Dockerfile", "scripts", "components", "apt-sources", "pip", "private/.gitignore")


@dataclass(frozen=True)
class _WantedFile:
    """A file of a rendered folder: its bytes, or the path to copy it from."""

    content: bytes | Path
    executable: bool = False

    def same_as(self, path: Path) -> bool:
        wanted = self.content
        if isinstance(wanted, Path) and wanted.is_symlink():
            return path.is_symlink() and disk.link_target(wanted) == disk.link_target(path)
        if path.is_symlink() or not path.is_file() or disk.is_executable(path) != self.executable:
            return False
        if isinstance(wanted, Path):
            return disk.sha256(wanted) == disk.sha256(path)
        return path.read_bytes() == wanted

    def write(self, path: Path) -> None:
        path.parent.mkdir(parents=True, exist_ok=True)
        if isinstance(self.content, Path):
            shutil.copy2(self.content, path, follow_symlinks=False)
        else:
            path.write_bytes(self.content)


def folders(project: Project, recipe: Recipe) -> dict[str, Folder]:
    """Render the recipe with its lock, and return the folder of each stack by name."""
    lock = LockFile(project, recipe).read()
    return {s.name: standalone.render(s, stated.known(s, lock)) for s in recipe.stacks}


def names_under(root: Path) -> list[str]:
    """Return the names of the folders under `root` that imagebuild rendered."""
    return sorted(path.parent.name for path in root.glob("*/Dockerfile") if _is_rendered(path))


def drift(folder: Folder, root: Path) -> list[str]:
    """Return the files under `root` that are missing, different or no longer wanted."""
    wanted = dict(_wanted_files(folder))
    differing = [name for name, file in wanted.items() if not file.same_as(root / name)]
    return sorted([*differing, *(name for name in _existing_files(root) if name not in wanted)])


def write(folder: Folder, root: Path) -> None:
    """Make `root` match `folder`. Keep the user's files in private/ and beside the Dockerfile."""
    if (root / "Dockerfile").exists() and not _is_rendered(root / "Dockerfile"):
        remedy = "Move it away, or choose another folder with --output."
        raise UsageError("imagebuild did not write this Dockerfile", where=root, remedy=remedy)
    wanted = dict(_wanted_files(folder))
    changed = set(drift(folder, root))
    root.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=root, prefix=".partial-") as staging:
        for name in wanted.keys() & changed:
            wanted[name].write(Path(staging, name))
        for name in changed - wanted.keys():
            _remove(root, name)
        for name in wanted.keys() & changed:
            (root / name).parent.mkdir(parents=True, exist_ok=True)
            Path(staging, name).replace(root / name)
    if not any(root.iterdir()):
        root.rmdir()


def _is_rendered(file: Path) -> bool:
    return _SIGNATURE in file.read_bytes()


def _wanted_files(folder: Folder) -> Iterator[tuple[str, _WantedFile]]:
    for name, content in folder.items():
        if not isinstance(content, LocalPath):
            yield name, _WantedFile(content)
        elif content.is_archive:
            yield name, _WantedFile(content.path.resolve(), disk.is_executable(content.path))
        else:
            for relative, path in walk_source(content):
                if path.is_symlink() or path.is_file():
                    executable = not path.is_symlink() and disk.is_executable(path)
                    yield f"{name}/{relative}", _WantedFile(path, executable)
                elif not any(path.iterdir()):  # git would lose an empty folder
                    yield f"{name}/{relative}/.gitkeep", _WantedFile(b"")


def _existing_files(root: Path) -> Iterator[str]:
    """Yield the files under `root` in the places that imagebuild manages."""
    for top in (root / name for name in _MANAGED_PATHS):
        for path in disk.walk(top) if top.is_dir() else [top]:
            if path.is_symlink() or path.is_file():
                yield path.relative_to(root).as_posix()


def _remove(root: Path, name: str) -> None:
    """Delete a file, and the folders under `root` that this leaves empty."""
    (root / name).unlink()
    for parent in Path(name).parents[:-1]:
        if any((root / parent).iterdir()):
            break
        (root / parent).rmdir()
