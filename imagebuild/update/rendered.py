"""The folders under dockerfiles/: writing one, and finding where it has drifted."""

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
_WRITTEN = ("Dockerfile", "scripts", "components", "private/.gitignore")


@dataclass(frozen=True)
class _File:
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
    """What the recipe renders, by the name of each of its stacks."""
    lock = LockFile(project, recipe).read()
    return {s.name: standalone.render(s, stated.known(s, lock)) for s in recipe.stacks}


def names_under(root: Path) -> list[str]:
    return sorted(path.parent.name for path in root.glob("*/Dockerfile") if _is_rendered(path))


def drift(folder: Folder, root: Path) -> list[str]:
    """The files under `root` that are not as `folder` has them."""
    wanted = dict(_files(folder))
    differing = [name for name, file in wanted.items() if not file.same_as(root / name)]
    return sorted([*differing, *(name for name in _present(root) if name not in wanted)])


def write(folder: Folder, root: Path) -> None:
    """What people put in private/, or beside the Dockerfile, stays."""
    changed = drift(folder, root)
    if (root / "Dockerfile").exists() and not _is_rendered(root / "Dockerfile"):
        remedy = "Move it away, or choose another folder with --output."
        raise UsageError("imagebuild did not write this Dockerfile", where=root, remedy=remedy)
    wanted = dict(_files(folder))
    root.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=root, prefix=".partial-") as staging:
        for name in wanted.keys() & changed:
            wanted[name].write(Path(staging, name))
        for name in set(changed) - wanted.keys():
            _remove(root, name)
        for name in wanted.keys() & changed:
            (root / name).parent.mkdir(parents=True, exist_ok=True)
            Path(staging, name).replace(root / name)
    if not any(root.iterdir()):
        root.rmdir()


def _is_rendered(file: Path) -> bool:
    return _SIGNATURE in file.read_bytes()


def _files(folder: Folder) -> Iterator[tuple[str, _File]]:
    for name, content in folder.items():
        if not isinstance(content, LocalPath):
            yield name, _File(content)
        elif content.is_archive:
            yield name, _File(content.path.resolve(), disk.is_executable(content.path))
        else:
            for relative, path in walk_source(content):
                if path.is_symlink() or path.is_file():
                    executable = not path.is_symlink() and disk.is_executable(path)
                    yield f"{name}/{relative}", _File(path, executable)
                elif not any(path.iterdir()):  # git would lose an empty folder
                    yield f"{name}/{relative}/.gitkeep", _File(b"")


def _present(root: Path) -> Iterator[str]:
    for top in (root / name for name in _WRITTEN):
        for path in disk.walk(top) if top.is_dir() else [top]:
            if path.is_symlink() or path.is_file():
                yield path.relative_to(root).as_posix()


def _remove(root: Path, name: str) -> None:
    (root / name).unlink()
    for parent in Path(name).parents[:-1]:
        if any((root / parent).iterdir()):
            break
        (root / parent).rmdir()
