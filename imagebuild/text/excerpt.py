"""Choosing and cleaning the lines of a long log that are worth showing."""

import re
from collections import deque
from collections.abc import Iterable

_COLOUR = re.compile(r"\x1b\[[0-9;?]*[ -/]*[@-~]")
_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")
_ERROR = re.compile(
    r"(?:^|[\s:])(?:(?:fatal )?error|Error|ERROR|E):|CMake Error|undefined reference"
    # UCX, RCCL and the loader put no colon after the word.
    r"|\b(?:UCX|UCC|PMIX) +ERROR\b|\b[NR]CCL (?:WARN|ERROR)\b|\bFATAL\b|undefined symbol"
    r"|error while loading shared libraries|Caught signal|Segmentation fault"
)
_INSTRUCTION = re.compile(r"Step \d+/\d+ : |#\d+ \[.*\d+/\d+\] ")


def without_colour(text: str) -> str:
    return _COLOUR.sub("", text)


def printable(line: str, width: int = 300) -> str:
    """Shorten a line of another program's output, and remove its control characters."""
    line = _CONTROL.sub("", without_colour(line.rstrip().rpartition("\r")[2]))
    return line if len(line) <= width else f"{line[: width // 2]} ... {line[-width // 2 :]}"


def of_failure(lines: Iterable[str], tail: int = 20, errors: int = 6) -> list[str]:
    """Return the last `tail` lines of a failed log, preceded by the last error lines before them.

    The cause may be far from the end, because `make -j` carries on after an error.
    """
    last: deque[str] = deque()
    earlier: deque[str] = deque(maxlen=errors)
    for line in lines:
        if _INSTRUCTION.match(line):  # A new instruction has begun, so the earlier ones passed.
            last.clear()
            earlier.clear()
        if line.strip():
            last.append(line)
        if len(last) > tail:
            oldest = last.popleft()
            if _ERROR.search(oldest):
                earlier.append(oldest)
    shown = [*earlier, "...", *last] if earlier else last
    return [printable(line) for line in shown]
