"""Reading a Dockerfile's instructions, past its comments, continuation lines and heredocs."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field

_ESCAPE = re.compile(r"(?i)(?:#[ \t]*\w+[ \t]*=.*\n)*?#[ \t]*escape[ \t]*=[ \t]*(`)")
_WORD = re.compile(r"""(?:<<-?\s*|[^\s'"\\]|\\.|'[^']*'|"(?:[^"\\]|\\.)*")+""")
_HEREDOC = re.compile(r"\d*<<(-?)\s*([^<]+)")


@dataclass(frozen=True)
class Heredoc:
    delimiter: str
    is_quoted: bool
    lines: tuple[tuple[int, str], ...]
    """The number and the text of each line of its body."""


@dataclass(frozen=True)
class Instruction:
    keyword: str
    """The instruction's name in upper case, such as RUN."""
    flags: tuple[str, ...]
    words: tuple[str, ...]
    text: str
    """The original text, with the comments before it and the heredocs after it."""
    lines: tuple[tuple[int, str], ...] = ()
    """The number and the text of each line that is joined to make it, without the line's escape."""
    heredocs: tuple[Heredoc, ...] = ()

    @property
    def line_numbers(self) -> tuple[int, ...]:
        bodies = (line for heredoc in self.heredocs for line in heredoc.lines)
        return tuple(number for number, _ in (*self.lines, *bodies))

    @property
    def has_heredoc(self) -> bool:
        return bool(self.heredocs)


@dataclass(frozen=True)
class Stage:
    parent: str
    name: str
    """The name after AS, or an empty string."""
    instructions: list[Instruction] = field(default_factory=list)
    """The stage's instructions. The first is its FROM."""

    @property
    def text(self) -> str:
        return "".join(instruction.text for instruction in self.instructions)

    @property
    def layers(self) -> int:
        return sum(each.keyword in ("ADD", "COPY", "RUN") for each in self.instructions)


def escape_of(text: str) -> str:
    """Return the character that continues a line: a backslash, unless a directive names another."""
    directive = _ESCAPE.match(text)
    return directive[1] if directive else "\\"


def instructions(text: str) -> Iterator[Instruction]:
    """Yield each instruction. Their texts add up to the file, less any trailing comments."""
    escape = escape_of(text)
    lines = re.findall(r".*\n|.+", text)
    first = position = 0
    parts: list[tuple[int, str]] = []
    while position < len(lines):
        line = lines[position].rstrip()
        position += 1
        if not line or line.lstrip().startswith("#"):
            continue
        parts.append((position, line.removesuffix(escape)))
        if line.endswith(escape) and position < len(lines):
            continue
        joined = "".join(part for _, part in parts)
        if not joined.strip():
            continue

        keyword, *words = joined.split()
        flags = []
        while words and words[0].startswith("--"):
            flags.append(words.pop(0))
        heredocs: tuple[Heredoc, ...] = ()
        if keyword.upper() in ("ADD", "COPY", "RUN", "ONBUILD"):
            heredocs = tuple(_heredocs(joined, lines, position))
        position += sum(len(heredoc.lines) + 1 for heredoc in heredocs)
        written = "".join(lines[first:position])
        yield Instruction(
            keyword.upper(), tuple(flags), tuple(words), written, tuple(parts), heredocs
        )
        first = position
        parts = []


def stages(text: str) -> list[Stage]:
    """Split a Dockerfile into stages. Instructions before the first FROM are left out."""
    found: list[Stage] = []
    for instruction in instructions(text):
        if instruction.keyword == "FROM" and instruction.words:
            parent, *rest = instruction.words
            found.append(Stage(parent, rest[1] if len(rest) == 2 else ""))
        if found:
            found[-1].instructions.append(instruction)
    return found


def with_first_instruction(text: str, added: str) -> str:
    """Insert the instruction `added` after each FROM, except after FROM scratch."""
    parts = []
    for instruction in instructions(text):
        parts.append(instruction.text)
        if instruction.keyword == "FROM" and instruction.words[:1] != ("scratch",):
            parts.append(f"{added}\n")
    return "".join(parts)


def _heredocs(command: str, lines: list[str], position: int) -> Iterator[Heredoc]:
    """Yield the heredocs that `command` opens. The first begins at the line `position`."""
    for word in _WORD.findall(command):
        if heredoc := _HEREDOC.fullmatch(word):
            delimiter = re.sub(r"""['"\\]""", "", heredoc[2])
            indent = "\t" if heredoc[1] else ""
            body: list[tuple[int, str]] = []
            for number in range(position, len(lines)):
                line = lines[number].rstrip("\r\n").lstrip(indent)
                if line == delimiter:
                    yield Heredoc(delimiter, delimiter != heredoc[2], tuple(body))
                    position = number + 1
                    break
                body.append((number + 1, line))
