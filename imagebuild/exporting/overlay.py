"""What must lie on a base's files to give those of an image, found from a listing of each.

No engine gives an image's upper layers without those of its base. But the two images share the
base's files on the engine's disk, so a file that no upper layer has touched has the same ctime in
both, to the nanosecond. Unlike a file's other times, that one cannot be set.
"""

import posixpath
import tarfile
from collections.abc import Iterable, Mapping
from dataclasses import dataclass

from imagebuild.oci.layers import EPOCH

Listing = Mapping[str, str]
"""By each path relative to the root: its type, ctime, size, mode, owner, group and mtime."""

_NEW_FOLDER = f"d 0.0 0 755 0 0 {EPOCH}.0"


@dataclass(frozen=True)
class Overlay:
    copied: tuple[str, ...]
    """The changed files and the new folders, which are taken whole from the image."""
    headers: Mapping[str, tarfile.TarInfo]
    """The rest, by name: the folders that the base has too, and a whiteout for each deletion."""


def parse(records: Iterable[str]) -> Listing:
    """Read what list-files.sh has written."""
    pairs = (record.partition(" /") for record in records)
    return {path: description for description, _, path in pairs if path}


def between(base: Listing, image: Listing, needed: Iterable[str]) -> Overlay | None:
    """Return the overlay, or None if the two share no file. It never deletes a `needed` folder.

    A folder that a layer has replaced gets a whiteout for each file that it has lost. The mark of
    an opaque folder is an attribute that a mount in a user namespace may not read.
    """
    emptied = {path: _NEW_FOLDER for path in needed if path in base and path not in image}
    image = {**image, **emptied}

    def is_merged(path: str) -> bool:
        """Tell whether the path is a folder whose contents come from both."""
        kinds = [listing.get(path, "-")[0] for listing in (base, image)]
        return not path or path in emptied or kinds == ["d", "d"]

    changed = {path for path, found in image.items() if not _is_same(base.get(path), found)}
    if not any(found[0] == "f" for path, found in image.items() if path not in changed):
        return None
    deleted = base.keys() - image.keys()
    tops = sorted(path for path in changed | deleted if is_merged(posixpath.dirname(path)))
    # The overlay's folders give their owners and modes to the merged ones.
    folders = {each for path in tops for each in _with_parents(path) if is_merged(each)}
    headers = {path: _folder(path, image[path]) for path in sorted(folders)}
    headers |= {path: _whiteout(path) for path in tops if path in deleted}
    return Overlay(tuple(path for path in tops if path not in headers), headers)


def _is_same(in_base: str | None, in_image: str) -> bool:
    """A ctime in whole seconds proves nothing. It is too coarse, or a store has made it up."""
    return in_base == in_image and int(in_image.split()[1].partition(".")[2] or 0) != 0


def _with_parents(path: str) -> Iterable[str]:
    while path:
        yield path
        path = posixpath.dirname(path)


def _folder(path: str, description: str) -> tarfile.TarInfo:
    *_, mode, owner, group, time = description.split()
    folder = tarfile.TarInfo(path)
    folder.type, folder.mode, folder.mtime = tarfile.DIRTYPE, int(mode, 8), float(time)
    folder.uid, folder.gid = int(owner), int(group)
    return folder


def _whiteout(path: str) -> tarfile.TarInfo:
    """Return the device 0:0, which hides what a lower filesystem has at its path."""
    device = tarfile.TarInfo(path)
    device.type, device.mode, device.mtime = tarfile.CHRTYPE, 0, EPOCH
    return device
