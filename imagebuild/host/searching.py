"""Searching a log for a user's regular expression, in a process that can be stopped.

Python's `re` has no timeout and delays signals, and a bad pattern can take hours on one line.
"""

import re
import subprocess
import sys
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from imagebuild.errors import CheckError

_PROGRAM = """
import re, signal, sys
pattern, log, seconds = sys.argv[1:]
signal.alarm(int(seconds))  # in case imagebuild is killed
with open(log, encoding="utf-8", errors="replace") as file:
    print(re.search(pattern, file.read(), re.MULTILINE) is not None)
"""
# A leading `.*` is dropped: it cannot change the answer, and it makes the search quadratic.
_LEADING_WILDCARD = re.compile(r"^(\(\?[a-zA-Z]+\))?\.\*\??(?![+*?{])")


def search(pattern: str, log: Path, timeout: float, waiting: Callable[[], None]) -> bool | None:
    """Tell whether the log as a whole matches, or return None at the timeout."""
    deadline = time.monotonic() + timeout
    arguments = [_LEADING_WILDCARD.sub(r"\1", pattern), str(log), str(int(timeout) + 5)]
    with subprocess.Popen(
        [sys.executable, "-I", "-S", "-c", _PROGRAM, *arguments],
        stdout=subprocess.PIPE,
        stderr=subprocess.DEVNULL,
        start_new_session=True,
    ) as process:
        try:
            while time.monotonic() < deadline:
                waiting()
                with suppress(subprocess.TimeoutExpired):
                    return _answer(process.communicate(timeout=0.2)[0], pattern, log)
        finally:
            process.kill()
    return None


def _answer(printed: bytes, pattern: str, log: Path) -> bool:
    if not printed:
        message = f"the search for /{pattern}/ ended early, probably for lack of memory"
        raise CheckError(message, where=log, remedy="Make the check print less.")
    return printed.strip() == b"True"
