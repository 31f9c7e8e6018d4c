"""The script of a RUN, and the line of the Dockerfile that each part of it stands on."""

import json
import re
import shlex
from bisect import bisect_right
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate

from imagebuild.text.dockerfile import Instruction

_KEYWORD_AND_FLAGS = re.compile(r"\s*\w+\s*(?:--\S+\s+)*")
_QUOTES = re.compile(r"""\\.|"(?:[^"\\]|\\.)*"|('[^']*'|(?<!\S)#.*)""")
_ONLY_HEREDOC = re.compile(r"""(?:((?:\S*/)?(?:ba)?sh(?: +-[a-z]+)*) +)?<<-?\s*['"]?\w+['"]?\s*""")
_SHEBANG = re.compile(r"#! *(?:/usr/bin/env +)?(.*)")


@dataclass(frozen=True)
class ShellText:
    parts: tuple[tuple[int, str], ...]
    """The text that each line adds. That of a continued line has no line end."""
    shell: tuple[str, ...]

    @cached_property
    def text(self) -> str:
        return "".join(part for _, part in self.parts)

    def lines_of(self, start: int, end: int) -> tuple[int, ...]:
        """Return the numbers of the lines that hold these bytes of the text."""
        first, last = (bisect_right(self._ends, offset) for offset in (start, end - 1))
        return tuple(number for number, _ in self.parts[first : last + 1])

    def written(self, start: int = 0, end: int | None = None) -> str:
        """Return these bytes of the text, with lines continued as in the file where a shell can."""
        content = self.text.encode()[start:end]
        cuts = [len(content[: cut - start].decode()) for cut in self._ends if cut > start]
        text = content.decode()
        literal = [match.span() for match in _QUOTES.finditer(text) if match[1]]
        for cut in sorted(set(cuts), reverse=True):
            is_literal = any(opening < cut < closing for opening, closing in literal)
            if cut < len(text) and text[cut - 1] != "\n" and not is_literal:
                text = f"{text[:cut]}\\\n{text[cut:]}"
        return text.strip()

    @cached_property
    def _ends(self) -> list[int]:
        return list(accumulate(len(part.encode()) for _, part in self.parts))


def arguments_of(instruction: Instruction) -> str:
    """Return the text after an instruction's keyword and flags, as one line."""
    return "".join(part for _, part in _arguments(instruction)).strip()


def json_form(instruction: Instruction) -> list[str] | None:
    """Return the arguments of an instruction that is written as a JSON list."""
    try:
        words = json.loads(arguments_of(instruction))
    except (ValueError, RecursionError):
        return None
    return words if isinstance(words, list) and all(isinstance(w, str) for w in words) else None


def of_run(instruction: Instruction, shell: tuple[str, ...]) -> ShellText:
    """Return the script that a RUN gives to a shell. `shell` is what SHELL has set."""
    first_line = instruction.lines[0][0]
    if (words := json_form(instruction)) is not None:
        return ShellText(((first_line, shlex.join(words)),), shell)
    parts = _arguments(instruction)
    if not instruction.heredocs:
        return ShellText(tuple(parts), shell)

    heredoc = instruction.heredocs[0]
    body = tuple(_with_line_ends(heredoc.lines))
    if (only := _ONLY_HEREDOC.fullmatch(arguments_of(instruction))) and body:
        shebang = _SHEBANG.match(body[0][1])
        if not only[1]:
            return ShellText(body, (*shebang[1].split(), "-c") if shebang else shell)
        # Unless it is quoted, the outer shell expands a heredoc before the inner one reads it.
        if heredoc.is_quoted or not any("\\$" in line for _, line in body):
            return ShellText(body, (*only[1].split(), "-c"))
    parts.append((first_line, "\n"))
    for each in instruction.heredocs:
        parts += _with_line_ends([*each.lines, (first_line, each.delimiter)])
    return ShellText(tuple(parts), shell)


def _arguments(instruction: Instruction) -> list[tuple[int, str]]:
    """Return an instruction's lines, less its keyword and flags."""
    start = _KEYWORD_AND_FLAGS.match("".join(part for _, part in instruction.lines))
    skipped = start.end() if start else 0
    parts = []
    for number, part in instruction.lines:
        if part[skipped:]:
            parts.append((number, part[skipped:]))
        skipped = max(0, skipped - len(part))
    return parts


def _with_line_ends(lines: Iterable[tuple[int, str]]) -> list[tuple[int, str]]:
    return [(number, f"{line}\n") for number, line in lines]
