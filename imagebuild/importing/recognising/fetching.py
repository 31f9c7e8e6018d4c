"""The commands that bring in a source: git, wget, curl, tar, unzip, COPY and ADD."""

import posixpath
import re
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass

from imagebuild.importing.reading import variables
from imagebuild.importing.reading.actions import Action, absolute, joined

ARCHIVE_SUFFIX = r"(?:\.orig)?\.(?:tar(?:\.(?:gz|bz2|xz))?|tgz|tbz2?|txz|zip)"

_GIT_VALUES = (
    *("-b", "-B", "--branch", "--depth", "-j", "--jobs", "-o", "--origin", "-c", "--config"),
    *("--filter", "--revision", "--reference"),
)
_DOWNLOAD_VALUES = {
    "wget": ("-O", "--output-document", "-P", "--directory-prefix", "-t", "-T", "--header"),
    "curl": ("-o", "--output", "--output-dir", "--retry", "--retry-delay", "-H", "-u", "--proto"),
}
_TAR_VALUES = ("-f", "--file", "-C", "--directory", "--strip-components", "--strip", "-d")


@dataclass(frozen=True)
class Arguments:
    options: dict[str, str]
    operands: list[str]

    @classmethod
    def parse(cls, words: Sequence[str], with_value: Collection[str]) -> "Arguments":
        """Read arguments as getopt does. `with_value` lists the options that take a value."""
        options, operands, waiting = {}, [], list(words)
        while waiting:
            word = waiting.pop(0)
            if word == "-" or not word.startswith("-"):
                operands.append(word)
                continue
            name, _, value = word.partition("=") if word[1] == "-" else (word[:2], "", word[2:])
            if name not in with_value and word[1] != "-" and value:
                waiting.insert(0, f"-{value}")  # More short options follow, as in -xzf.
                value = ""
            elif name in with_value and not value and waiting:
                value = waiting.pop(0)
            options[name] = value
        return cls(options, operands)

    def get(self, *names: str) -> str | None:
        return next((self.options[name] for name in names if name in self.options), None)


@dataclass(frozen=True)
class GitClone:
    folder: str
    command: str
    arguments: Arguments


@dataclass(frozen=True)
class FetchedArchive:
    origin: str
    """A URL, or a path in the build context."""
    file: str | None
    """Where it is saved, unless it is unpacked at once."""

    @property
    def is_remote(self) -> bool:
        return "://" in self.origin


@dataclass(frozen=True)
class Unpacking:
    file: str | None
    folder: str
    strips_top: bool = False


def git(action: Action) -> GitClone | None:
    if action.program != "git":
        return None
    folder, words = action.cwd, list(action.words[1:])
    while len(words) > 1 and words[0] in ("-C", "-c"):
        folder = action.path(words[1]) if words[0] == "-C" else folder
        words = words[2:]
    return GitClone(folder, words[0], Arguments.parse(words[1:], _GIT_VALUES)) if words else None


def repository_name(url: str) -> str:
    return re.split("[/:]", url.rstrip("/"))[-1].removesuffix(".git")


def file_name(origin: str) -> str:
    return posixpath.basename(origin.partition("?")[0])


def stem(origin: str) -> str:
    """Return an archive's name without its suffix, which is usually that of its top folder."""
    return re.sub(f"{ARCHIVE_SUFFIX}$", "", file_name(origin))


def archive(action: Action) -> FetchedArchive | None:
    """Return the archive that an action downloads or copies, if that is all that it does."""
    found = _copied(action) if action.keyword in ("COPY", "ADD") else _downloaded(action)
    is_archive = found and (
        re.search(f"{ARCHIVE_SUFFIX}$", file_name(found.origin)) or "/tarball/" in found.origin
    )
    return found if is_archive else None


def mounts(action: Action) -> Iterator[tuple[str, str]]:
    """Yield the source and the target of each part of the build context that a RUN mounts."""
    for flag in action.instruction.flags:
        name, _, value = variables.expand(flag, action.state.variables).partition("=")
        settings = dict(each.partition("=")[::2] for each in value.split(","))
        if name == "--mount" and settings.get("type", "bind") == "bind" and "from" not in settings:
            source = settings.get("source") or settings.get("src") or "."
            target = settings.get("target") or settings.get("dst") or settings.get("destination")
            yield absolute(source)[1:] or ".", joined(absolute(action.state.workdir), target or ".")


def copied_to(action: Action, source: str) -> str:
    """Return the path that a COPY or an ADD gives to one file."""
    target = action.words[-1]
    path, name = action.path(target), file_name(source)
    # A target with no slash is a folder if the image has one there. Its name is the only clue.
    is_file = posixpath.splitext(path)[1] == posixpath.splitext(name)[1] and path.count("/") > 1
    is_folder = target.endswith(("/", ".")) or path == action.cwd or len(action.words) > 2
    is_named = is_file or re.search(f"{ARCHIVE_SUFFIX}$", path)
    return path if is_named and not is_folder else posixpath.join(path, name)


def unpacking(action: Action, words: Sequence[str] | None = None) -> Unpacking | None:
    """Return what a tar or an unzip unpacks. `words` is the command, if it is later in a pipe."""
    program, *rest = words or action.words or ("",)
    if action.keyword != "RUN" or program not in ("tar", "unzip") or not rest:
        return None
    if program == "tar" and not rest[0].startswith("-"):
        rest[0] = f"-{''.join(sorted(rest[0], key=lambda letter: letter == 'f'))}"
    arguments = Arguments.parse(rest, _TAR_VALUES if program == "tar" else ("-d",))
    folder = action.path(arguments.get("-C", "--directory", "-d") or ".")
    if program == "unzip":
        return Unpacking(action.path(arguments.operands[0]), folder) if arguments.operands else None
    stripped = arguments.get("--strip-components", "--strip") or "0"
    if arguments.get("-x", "--extract") is None or arguments.operands or stripped not in "01":
        return None
    file = arguments.get("-f", "--file") or "-"
    return Unpacking(None if file == "-" else action.path(file), folder, stripped == "1")


def _copied(action: Action) -> FetchedArchive | None:
    if len(action.words) != 2 or "from" in action.flags or re.search(r"[*?[]", action.words[0]):
        return None
    source = action.words[0]
    is_unpacked = action.keyword == "ADD" and "://" not in source and not source.endswith(".zip")
    return FetchedArchive(source, None if is_unpacked else copied_to(action, source))


def _downloaded(action: Action) -> FetchedArchive | None:
    if action.program not in _DOWNLOAD_VALUES:
        return None
    arguments = Arguments.parse(action.words[1:], _DOWNLOAD_VALUES[action.program])
    urls = [word for word in arguments.operands if "://" in word]
    if len(urls) != 1 or arguments.get("-H", "--header", "-u", "--user") is not None:
        return None
    if action.program == "wget":
        name = arguments.get("-O", "--output-document") or file_name(urls[0])
    elif arguments.get("-O", "--remote-name") is not None:
        name = file_name(urls[0])
    else:
        name = arguments.get("-o", "--output") or "-"
    if name == "-":
        return FetchedArchive(urls[0], action.path(action.outputs[0]) if action.outputs else None)
    folder = arguments.get("-P", "--directory-prefix", "--output-dir") or "."
    return FetchedArchive(urls[0], action.path(posixpath.join(folder, name)))
