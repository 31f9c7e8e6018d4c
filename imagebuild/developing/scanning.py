"""Finding what was edited in a source folder, without reading the files that were not."""

import codecs
import os
import re
import shutil
import time
from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

from imagebuild.developing.notes import Stored
from imagebuild.errors import SourceError
from imagebuild.host.local_path import LocalPath, describe, entries
from imagebuild.recipe.stack import Component
from imagebuild.sources import trees

_FOLDER = "folder"
_SETTLED_NS = 2 * 10**9
"""A file system's clock is coarse, so a younger file could change again and keep its times."""
_PATCH_HEADER = re.compile(rb"(?m)^(?:diff |Index: |--- |\+\+\+ |\*\*\* |rename |copy ).*")


@dataclass(frozen=True)
class Scan(Stored):
    """A source as its build gets it, with its patches applied. Files go by their relative names."""

    contents: Mapping[str, str]
    """What `describe` says of each file, link and folder."""
    statuses: Mapping[str, int]
    """The `_status` of each. While a file keeps that, it need not be read again."""


@dataclass(frozen=True)
class Scanner:
    """Reads a component's source once. The files that its patches change go to `scratch`."""

    component: Component
    source: LocalPath
    scratch: Path

    def scan(self, earlier: Scan) -> Scan:
        contents, statuses = {}, {}
        settled = time.time_ns() - _SETTLED_NS
        for name, entry in entries(self.source):
            if entry.is_dir(follow_symlinks=False):
                contents[name] = _FOLDER
                continue
            found = entry.stat(follow_symlinks=False)
            status = _status(found)
            is_same = earlier.statuses.get(name) == status
            contents[name] = earlier.contents[name] if is_same else describe(Path(entry))
            if is_same or found.st_ctime_ns < settled:
                statuses[name] = status
        return self._patched(Scan(contents, statuses))

    def paths(self, names: Iterable[str]) -> Iterator[tuple[str, Path]]:
        """Yield the file to send for each name of the scan."""
        patched = {name for name, _ in entries(LocalPath(self.scratch))}
        for name in sorted(names):
            yield name, (self.scratch if name in patched else self.source.path) / name

    def require_unchanged(self, scan: Scan, names: Iterable[str]) -> None:
        """Raise SourceError if one of the files was saved again since the scan."""
        for name, path in self.paths(names):
            if name in scan.statuses:
                is_same = scan.statuses[name] == _status(path.lstat())
            else:
                is_same = describe(path) == scan.contents[name]
            if not is_same:
                raise SourceError(f"{path} changed while it was read", remedy="Run this again.")

    def behind_links(self, scan: Scan, names: Collection[str]) -> set[str]:
        """Return what the links among `names` lead to. make goes by the times of those files."""
        root = self.source.path.resolve()
        links = (name for name in names if scan.contents.get(name, "").startswith("link "))
        targets = (Path(os.path.realpath(root / name)) for name in links)
        inside = tuple(
            f"{target.relative_to(root)}/" for target in targets if root in target.parents
        )
        return (
            {name for name in scan.contents if f"{name}/".startswith(inside)} if inside else set()
        )

    def _patched(self, scan: Scan) -> Scan:
        """Apply the patches to copies of the files that they name."""
        if not self.component.patches:
            return scan
        named = self._named_by_patches(scan)
        for name in named:
            (self.scratch / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy2(self.source.path / name, self.scratch / name, follow_symlinks=False)
        folder = self.scratch / (self.component.subdir or "")
        folder.mkdir(parents=True, exist_ok=True)
        for patch in self.component.patches:
            trees.apply(patch.name, patch.content, folder)
        patched = {name: describe(Path(entry)) for name, entry in entries(LocalPath(self.scratch))}
        contents = {name: each for name, each in scan.contents.items() if name not in named}
        contents |= patched
        # `patch` removes a folder once it has emptied it.
        parents = {str(parent) for name in named for parent in PurePosixPath(name).parents[:-1]}
        for parent in sorted(parents - patched.keys(), reverse=True):
            if not any(name.startswith(f"{parent}/") for name in contents):
                del contents[parent]
        unpatched = scan.statuses.keys() - named - patched.keys()
        return Scan(contents, {name: scan.statuses[name] for name in unpatched})

    def _named_by_patches(self, scan: Scan) -> set[str]:
        """Return every file whose name is in a patch's headers. One too many does no harm."""
        patches = b"\n".join(patch.content for patch in self.component.patches)
        lines = _PATCH_HEADER.findall(patches)
        # git quotes an unusual name as C does.
        lines += [codecs.escape_decode(line, "ignore")[0] for line in lines if b'"' in line]
        headers = re.sub("/+(\\./)*", "/", os.fsdecode(b"\n".join(lines)))
        words = set(re.split(r'[\s/"]+', headers))
        subdir = f"{PurePosixPath(self.component.subdir)}/" if self.component.subdir else ""
        return {
            name
            for name, content in scan.contents.items()
            if (" " in name or name.rpartition("/")[2] in words)
            and content != _FOLDER
            and name.removeprefix(subdir) in headers
        }


def _status(found: os.stat_result) -> int:
    """An edit can keep or lower a file's time of modification, but not its ctime."""
    return hash((found.st_ctime_ns, found.st_mtime_ns, found.st_size, found.st_ino))


def differences(earlier: Scan, later: Scan) -> set[str]:
    """Return the names that were edited, added or deleted."""
    return {name for name, _ in earlier.contents.items() ^ later.contents.items()}
