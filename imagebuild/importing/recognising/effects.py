"""What can be told of an action without running it: which files it uses, and what it changes."""

import posixpath
import re

from imagebuild.importing.reading import variables
from imagebuild.importing.reading.actions import Action, is_within
from imagebuild.importing.reading.commands import MOVES, SETUP

FILE_KEYWORDS = ("RUN", "COPY", "ADD")
"""The instructions that change an image's files."""

_PRINTING = ("echo", "printf", "true", ":", "pwd", "nproc", "date")
_VIEWING = ("ls", "cat", "head", "tail", "find", "du", "file")
_GIT_VIEWING = ("status", "log", "show", "describe", "rev-parse", "diff")
ON_FILES = (
    *("cp", "mv", "rm", "ln", "mkdir", "rmdir", "touch", "chmod", "chown", "install", "strip"),
    *("sed", "perl", "awk", "tee", "grep", "tar", "unzip", "rsync", "dos2unix", "test", "["),
    *_VIEWING,
)
_PATTERN_FIRST = ("sed", "perl", "awk", "grep", "chmod", "chown")
_ON_DIRECTORY = re.compile(
    r"g?make|cmake|ninja|meson|patch|git|auto\w+|libtoolize|cargo|go|dpkg-\w+|debuild"
)
_PLAIN = (
    *(
        *ON_FILES,
        *_PRINTING,
        *MOVES,
        "set",
        "export",
        "=",
        "ldconfig",
        "git",
        "wget",
        "curl",
        "gpg",
    ),
    *("apt", "apt-get", "yum", "dnf", "useradd", "groupadd", "usermod", "chpasswd", "ssh-keygen"),
)
_READ_BY_TOOLS = re.compile(r"(?i)PATH|HOME|TMPDIR|TZ|LANG|(LD|LC|GIT|DEB[A-Z]+)_\w+|\w+_proxy")
_COMPILES = re.compile(r"(^|[;&] *)(c?make|ninja)( |$)|setup\.py|pip3? install\b.* \.( |$)")
_URL = re.compile(r"://|^\0.*\0/")


def only_changes_shell(action: Action) -> bool:
    """Return whether a command leaves no trace once its shell has ended."""
    if action.outputs or action.piped_to or action.program in ("source", "."):
        return False
    if action.program in SETUP:
        return not re.search(r"\$\((?!nproc|pwd)|`", action.text)
    return action.program in (*MOVES, *_PRINTING)


def only_looks(action: Action) -> bool:
    """Return whether a command only prints something about files."""
    if action.outputs or {"-exec", "-delete"} & set(action.words):
        return False
    if any(words[:1] not in (("head",), ("tail",), ("grep",)) for words in action.piped_to):
        return False
    is_git = action.program == "git" and not set(action.operands[:2]).isdisjoint(_GIT_VIEWING)
    is_sum = action.program in ("md5sum", "sha256sum") and action.operands == [*action.words[1:]]
    return is_git or is_sum or action.program in _VIEWING


def runs_a_script(action: Action) -> bool:
    """Return whether a command runs a script, which may do anything and read any variable."""
    pattern = r"\.(sh|bash|py)\b|\|\s*(sudo\s+)?(ba)?sh\b"
    is_local = action.words[:1] and "/" in action.words[0] and "/bin/" not in action.words[0]
    runs = action.program not in (*ON_FILES, *_PRINTING) and re.search(pattern, action.text)
    return action.keyword == "RUN" and bool(is_local or runs)


def compiles(action: Action) -> bool:
    texts = [" ".join(words) for words in action.commands] or [action.text]
    return action.keyword == "RUN" and any(map(_COMPILES.search, texts))


def paths_used(action: Action) -> list[str]:
    """Return the absolute paths that an action may read or write."""
    if action.keyword in ("COPY", "ADD"):
        return [action.path(action.words[-1])]
    if action.keyword != "RUN" or only_changes_shell(action):
        return []
    paths = [*action.paths_named(), *map(action.path, action.outputs)]
    for words in action.commands or [("cd",)]:  # Commands that are unknown may use their folder.
        paths += map(action.path, paths_given(*words))
    return paths


def paths_given(program: str, *arguments: str) -> list[str]:
    """Return the arguments of a command that may be paths. `.` is there if it uses its folder."""
    # A URL is no path, and one that begins with an unknown variable is taken to lie elsewhere.
    operands = ["/" if _URL.search(word) else word for word in arguments if word[:1] != "-"]
    if program == "ln" and any(re.match(r"-\w*s", word) for word in arguments):
        return [word for word in operands if word.startswith("/")] + operands[1:]
    if program in ON_FILES:
        return operands[program in _PATTERN_FIRST :]
    if program in _PRINTING:
        return []
    is_elsewhere = operands[:1] in (["clone"], ["config"]) or "--version" in arguments
    if program in MOVES or (_ON_DIRECTORY.fullmatch(program) and not is_elsewhere):
        return [".", *operands]
    return [word for word in (program, *operands) if re.search(r"^\.|/|\.(py|txt|deb|whl)$", word)]


def reads(action: Action, variable: str) -> bool:
    """Return whether an action may read a variable. Most programs might, without naming it."""
    if variable in variables.names_in(action.instruction.text):
        return True
    is_read = not is_plain(action) or _READ_BY_TOOLS.fullmatch(variable)
    return action.keyword == "RUN" and bool(is_read)


def is_plain(action: Action) -> bool:
    """Return whether an action runs only common programs, which use only what it names."""
    return all(words[0] in _PLAIN for words in action.commands or [("",)])


def only_handles_files(action: Action) -> bool:
    """Return whether a command only copies, links, edits or prints files, as any base can."""
    programs = [posixpath.basename(words[0]) for words in action.commands]
    return action.keyword == "RUN" and {*programs} <= {*ON_FILES, *_PRINTING} and bool(programs)


def uses(action: Action, folder: str) -> bool:
    return any(is_within(path, folder) for path in paths_used(action))


def may_change(action: Action, folder: str) -> bool:
    """Return whether an action may write in a folder, and does not only print its name or files."""
    if action.program in _PRINTING and all(words[:1] == ("tee",) for words in action.piped_to):
        written = (*action.outputs, *(word for words in action.piped_to for word in words[1:]))
        return any(is_within(action.path(path), folder) for path in written)
    return uses(action, folder) and not only_looks(action)
