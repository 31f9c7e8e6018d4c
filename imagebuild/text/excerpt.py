"""The lines of a long log that matter."""

import re
from collections import deque
from collections.abc import Iterable

_COLOUR = re.compile(r"\x1b\[[0-9;?]*[ -/]*[@-~]")
_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")
_ERROR = re.compile(
    r"(?:^|[\s:])(?:(?:fatal )?error|Error|ERROR|E):|CMake Error|undefined reference"
)
_INSTRUCTION = re.compile(r"Step \d+/\d+ : |#\d+ \[.*\d+/\d+\] ")


def without_colour(text: str) -> str:
    return _COLOUR.sub("", text)


def printable(line: str, width: int = 300) -> str:
    """A line of another program's output, made safe and short enough to show."""
    line = _CONTROL.sub("", without_colour(line.rstrip().rpartition("\r")[2]))
    return line if len(line) <= width else f"{line[: width // 2]} ... {line[-width // 2 :]}"


def of_failure(lines: Iterable[str], tail: int = 20, errors: int = 6) -> list[str]:
    """The last lines, behind the last errors before them: `make -j` carries on after one."""
    last: deque[str] = deque()
    earlier: deque[str] = deque(maxlen=errors)
    for line in lines:
        if _INSTRUCTION.match(line):  # only the last instruction failed
            last.clear()
            earlier.clear()
        if line.strip():
            last.append(line)
        if len(last) > tail and _ERROR.search(oldest := last.popleft()):
            earlier.append(oldest)
    return [printable(line) for line in (*earlier, *["..."] * bool(earlier), *last)]
