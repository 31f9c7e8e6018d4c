"""Which files of a rendered folder imagebuild wrote. It replaces and deletes no others."""

import json
import re
from collections.abc import Collection, Iterable, Iterator
from contextlib import suppress
from pathlib import Path

from imagebuild.host import disk
from imagebuild.steps.standalone import IGNORE_FILE, PRIVATE, SOURCE_COPY, private_source
from imagebuild.text import dockerfile

LIST = ".rendered"
PRIVATE_LIST = PRIVATE + LIST
"""The list of the copies in private/. It differs from machine to machine, so git ignores it."""

_SIGNATURE = b"Written by `imagebuild render`"
_HEADER = "# The files that `imagebuild render` wrote here. It replaces and deletes no others.\n"
_PATCH = re.compile(r"(components/[^/]+/patches)/\d{3}-[^/]+")


def is_rendered(root: Path) -> bool:
    """Tell whether the folder has a Dockerfile that imagebuild wrote."""
    file = root / "Dockerfile"
    return file.is_file() and _SIGNATURE in file.read_bytes()


def as_list(names: Iterable[str]) -> bytes:
    """Return the content of a list. Each name is quoted, since it may hold any character."""
    return (_HEADER + "".join(f"{json.dumps(name)}\n" for name in sorted(names))).encode()


def present(root: Path) -> set[str]:
    """Return the names of all files and links under `root`. No link is followed."""
    paths = disk.walk(root) if root.is_dir() else ()
    return {p.relative_to(root).as_posix() for p in paths if p.is_symlink() or p.is_file()}


def written(root: Path, names: set[str], wanted: Collection[str]) -> set[str]:
    """Return those of `names`, the files under `root`, that an earlier `render` wrote."""
    found = {*_listed(root, LIST), *_listed(root, PRIVATE_LIST)}
    if LIST not in names and is_rendered(root):
        found.update(_named_by_dockerfile(root, names, wanted))
    return found & names


def _listed(root: Path, name: str) -> Iterator[str]:
    """Yield a list's own name and its entries. Other lines, as of a merge conflict, are skipped."""
    if (root / name).is_file():
        yield name
        for line in (root / name).read_bytes().splitlines():
            with suppress(ValueError):
                yield str(json.loads(line))


def _named_by_dockerfile(root: Path, names: set[str], wanted: Collection[str]) -> Iterator[str]:
    """Yield what was written into a folder that has no list: what its Dockerfile copies."""
    copied: set[str] = set()
    for each in dockerfile.instructions((root / "Dockerfile").read_text(errors="replace")):
        words = [word.strip('[",]') for word in each.words]
        is_copy = each.keyword == "COPY" and words and not each.flags
        if is_copy and words[-1].startswith("/imagebuild/"):
            copied.update(words[:-1])
    yield "Dockerfile"
    for name in copied:
        # The user puts the private files there.
        yield IGNORE_FILE if name.startswith(PRIVATE) else name
    for name in names:
        if (patch := _PATCH.fullmatch(name)) and patch[1] in copied:
            yield name
        elif (source := SOURCE_COPY.fullmatch(name)) and source["folder"] in copied:
            # Only a file that the source still has is known to be a copy.
            as_private = private_source(source["name"]) + source["rest"]
            if name in wanted or as_private in wanted:
                yield name
