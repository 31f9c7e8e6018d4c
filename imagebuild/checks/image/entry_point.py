"""Telling an entry point that hands over to its arguments from one that is an application."""

import re
import shlex
from collections.abc import Mapping, Sequence
from posixpath import basename

_SHELL = re.compile(r"(ba|da|z|k)?sh")
_INTERPRETER = re.compile(rf"{_SHELL.pattern}|python[\d.]*|perl")
_LAUNCHER = re.compile(
    r"(?:\S*/)?(?:"
    r"env|tini(?:-static)?|dumb-init|catatonit|docker-init|numactl|nice|nohup|stdbuf|setpriv|"
    r"(?:gosu|su-exec|taskset(?: -c)?) \S+|(?:conda|mamba|micromamba|uv) run"
    r")(?: (?:(?:-n|--name|-p|--prefix|-u) [^-\s]\S*|-\S*|\w+=\S*))*(?: |$)"
)
"""A program that runs its arguments, with its own options."""
_HANDS_OVER = re.compile(
    # Without exec, an indented "$@" is more likely a function's own arguments.
    r"(?:^|^\S[^{]*(?:;|&&) *|(?:^|[\s;&|(){])exec(?: -\S+)* )"
    rf"""(?:\w+=\S* )*(?:{_LAUNCHER.pattern})*(?:"?\$0"? )?"?\$(?:@|\{{@(?::?-[^}}]*)?\}})"""
)


def through(
    words: Sequence[str], passing: Mapping[str, Sequence[str]], script: str
) -> list[str] | None:
    """Return a command that runs a bash script behind the entry point, if that hands over.

    `passing` has the lines with $@ of each word that names a script.
    """
    if not words:
        return None
    command = ["/bin/bash", script]
    program, *arguments = _without_launchers(words) or [""]
    if not program:
        return [*words, *command]
    lines = passing.get(program, ())
    if _SHELL.fullmatch(basename(program)):
        operand = _first_operand(arguments)
        takes_text = any(re.fullmatch(r"-\w*c\w*", each) for each in arguments)
        if operand is None:
            return [*words, shlex.join(command)] if takes_text else None
        lines = operand.splitlines() if takes_text else passing.get(operand, ())
    code = (line for line in lines if not line.lstrip().startswith("#"))
    return [*words, *command] if any(map(_HANDS_OVER.search, code)) else None


def programs(words: Sequence[str]) -> list[str]:
    """Return the programs that must start: the first word, and what a launcher there runs."""
    # A launcher such as `conda run` may find its program on a path of its own.
    launched = [each for each in _without_launchers(words)[:1] if "/" in each]
    return list(dict.fromkeys([*words[:1], *launched]))


def scripts(words: Sequence[str]) -> list[str]:
    """Return the script that an interpreter is given by its full path, if there is one."""
    program, *arguments = _without_launchers(words) or [""]
    if _INTERPRETER.fullmatch(basename(program)):
        return [each for each in arguments[:1] if each.startswith("/")]
    return []


def _without_launchers(words: Sequence[str]) -> list[str]:
    rest = list(words)
    while found := _LAUNCHER.match(" ".join(re.sub(r"\s", "_", each) or "_" for each in rest)):
        del rest[: len(found[0].split())]
    return rest


def _first_operand(arguments: Sequence[str]) -> str | None:
    """Return a shell's first argument that is neither an option nor the value of -o."""
    for before, word in zip(["", *arguments], arguments, strict=False):
        if not word.startswith("-") and not re.fullmatch(r"-\w*[oO]", before):
            return word
    return None
