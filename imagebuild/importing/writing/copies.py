"""A COPY or an ADD as bash, for a step that runs on the image before a component is built."""

import glob
import posixpath
import re
import shlex
from collections.abc import Iterator
from pathlib import Path

from imagebuild.importing.reading import variables
from imagebuild.importing.reading.actions import absolute, joined
from imagebuild.importing.recognising import fetching
from imagebuild.importing.writing.pieces import Piece
from imagebuild.recipe.layout import RESERVED_FILES

_MAX_FILE_BYTES = 1 << 20


def sources_of(piece: Piece) -> list[str]:
    """Return the paths that a piece takes from the build context."""
    action = piece.first
    if piece.keyword not in ("COPY", "ADD") or "from" in action.flags:
        return []
    local = (word for word in action.words[:-1] if not re.match(r"<<|\w+://|git@", word))
    return [absolute(word)[1:] or "." for word in local]


def lacks_files(piece: Piece, context: Path) -> bool:
    sources = (source for source in sources_of(piece) if variables.is_known(source))
    return not all(glob.glob(source, root_dir=context) for source in sources)  # noqa: PTH207


def can_run(piece: Piece) -> bool:
    """Return whether `commands` can do what a piece does."""
    action, sources = piece.first, sources_of(piece)
    if not action.flags.keys() <= {"link", "chmod"} or not variables.is_known(*action.words):
        return False
    if action.instruction.heredocs:
        return len(action.words) == 2
    may_unpack = piece.keyword == "ADD" and any(re.search(r"\.t|\*", each) for each in sources)
    is_from_context = 0 < len(sources) == len(action.words) - 1
    return is_from_context and (not may_unpack or fetching.archive(action) is not None)


def takes_folder(piece: Piece, context: Path) -> bool:
    """Return whether a piece needs a `path` source, since `files` holds only small, plain files."""
    paths = [context / source for source in sources_of(piece)]
    has_same_names = len({path.name for path in paths}) < len(paths)
    return has_same_names or not all(map(_fits_in_files, paths))


def gathering(piece: Piece, context: Path) -> tuple[str, str]:
    """Return the folder that holds what a piece takes, and bash that copies that to $OUT."""
    sources = sources_of(piece)
    if len(sources) == 1 and (context / sources[0]).is_dir():
        return sources[0], f'cp -a . "$OUT"/{as_pattern(posixpath.basename(sources[0]))}'
    folder = posixpath.commonpath([posixpath.dirname(source) for source in sources])
    while not (context / folder).is_dir():
        folder = posixpath.dirname(folder)
    names = (as_pattern(posixpath.relpath(source, folder or ".")) for source in sources)
    return folder or ".", f'cp -a -- {" ".join(names)} "$OUT"'


def commands(piece: Piece, context: Path) -> Iterator[str]:
    """Yield bash that puts a piece's files in their places."""
    action = piece.first
    target = joined(".", action.words[-1])
    is_folder = action.words[-1].endswith(("/", ".")) or len(action.words) > 2
    destination = shlex.quote(target)
    mode = action.flags.get("chmod")
    yield f"mkdir -p {shlex.quote(target if is_folder else posixpath.dirname(target) or '.')}"

    for each in action.instruction.heredocs:
        text = "\n".join(line for _, line in each.lines)
        if not each.is_quoted:
            text = variables.shown(variables.fill(text, action.state.variables))
        file = shlex.quote(joined(target, each.delimiter) if is_folder else target)
        yield f"install -m {shlex.quote(mode or '644')} /dev/stdin {file} {heredoc(text)}"

    archive = fetching.archive(action)
    holder = '"$OUT"' if takes_folder(piece, context) else '"$FILES"'
    for source in sources_of(piece):
        held, path = f"{holder}/{as_pattern(posixpath.basename(source))}", context / source
        if archive and archive.file is None:
            yield f"mkdir -p {destination} && tar -xf {held} -C {destination}"
        elif path.is_file():
            own_mode = f"{path.stat().st_mode & 0o777:o}"
            yield f"install -m {shlex.quote(mode or own_mode)} {held} {destination}"
        elif path.is_dir():
            yield f"mkdir -p {destination} && cp -RP {held}/. {destination}"
        else:  # It has wildcards, or is not there yet. Of a folder, COPY takes the contents.
            copy = f'[[ ! -d $path ]] || path+=/.; cp -RP "$path" {destination}'
            yield f"for path in {held}; do {copy}; done"


def heredoc(text: str) -> str:
    """Return a redirection that gives a command `text`, with nothing in it expanded."""
    end = "END"
    while end in text:
        end += "_"
    return f"<<'{end}'\n{text}\n{end}"


def _fits_in_files(path: Path) -> bool:
    is_named_plainly = re.fullmatch(r"[\w.+-]+", path.name, re.ASCII)
    if not is_named_plainly or path.name in RESERVED_FILES or not path.is_file():
        return False
    return path.stat().st_size <= _MAX_FILE_BYTES


def as_pattern(path: str) -> str:
    """Quote a path for the shell, except for its wildcards."""
    return re.sub(r"[^\w./*?@+=,\[\]-]", r"\\\g<0>", path)
