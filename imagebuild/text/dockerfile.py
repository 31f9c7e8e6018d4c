"""Reading a Dockerfile's instructions, past its comments, continuation lines and heredocs."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field

_ESCAPE = re.compile(r"(?i)(?:#[ \t]*\w+[ \t]*=.*\n)*?#[ \t]*escape[ \t]*=[ \t]*(`)")
_WORD = re.compile(r"""(?:<<-?\s*|[^\s'"\\]|\\.|'[^']*'|"(?:[^"\\]|\\.)*")+""")
_HEREDOC = re.compile(r"\d*<<(-?)\s*([^<]+)")


@dataclass(frozen=True)
class Instruction:
    keyword: str
    """The instruction's name in upper case, such as RUN."""
    flags: tuple[str, ...]
    words: tuple[str, ...]
    text: str
    """The original text, with the comments before it and the heredocs after it."""
    has_heredoc: bool = False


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


def instructions(text: str) -> Iterator[Instruction]:
    """Yield each instruction. Their texts add up to the file, less any trailing comments."""
    directive = _ESCAPE.match(text)
    escape = directive[1] if directive else "\\"
    lines = re.findall(r".*\n|.+", text)
    first = position = 0
    joined = ""
    while position < len(lines):
        line = lines[position].rstrip()
        position += 1
        if not line or line.lstrip().startswith("#"):
            continue
        joined += line.removesuffix(escape)
        if (line.endswith(escape) and position < len(lines)) or not joined.strip():
            continue

        keyword, *words = joined.split()
        flags = []
        while words and words[0].startswith("--"):
            flags.append(words.pop(0))
        end = position
        if keyword.upper() in ("ADD", "COPY", "RUN", "ONBUILD"):
            end = _end_of_heredocs(joined, lines, position)
        written = "".join(lines[first:end])
        yield Instruction(keyword.upper(), tuple(flags), tuple(words), written, end > position)
        first = position = end
        joined = ""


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


def _end_of_heredocs(command: str, lines: list[str], position: int) -> int:
    """Return the number of the line after the last heredoc that `command` opens."""
    for word in _WORD.findall(command):
        if heredoc := _HEREDOC.fullmatch(word):
            delimiter = re.sub(r"""['"\\]""", "", heredoc[2])
            indent = "\t" if heredoc[1] else ""
            for number in range(position, len(lines)):
                if lines[number].rstrip("\r\n").lstrip(indent) == delimiter:
                    position = number + 1
                    break
    return position
