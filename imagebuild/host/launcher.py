"""Running a launcher script on this machine, with a deadline."""

import codecs
import os
import selectors
import signal
import subprocess
import tempfile
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from imagebuild.errors import UsageError
from imagebuild.events import Output
from imagebuild.host import programs
from imagebuild.host.job import Exit, SiteFault
from imagebuild.text import excerpt
from imagebuild.text.secrets import without_secrets

_CREDENTIALS = ("IMAGEBUILD_PUSH_", "IMAGEBUILD_PULL_", "COSIGN_")
_GRACE = 20
"""Seconds that a scheduler gets to cancel its job on the nodes."""
_LONGEST_WAIT = 12 * 3600
_POLL = 0.2


class _Clock:
    """The deadline of a launcher, which may append `waiting` or `running` to the file `states`."""

    def __init__(self, states: Path, timeout: float) -> None:
        self._states = states
        self._timeout = timeout
        self._since = time.monotonic()
        self.longest_wait = _longest_wait()
        self.is_waiting = False

    def seconds_left(self) -> float:
        is_waiting = self._states.read_bytes().split()[-1:] == [b"waiting"]
        if is_waiting != self.is_waiting:
            self.is_waiting, self._since = is_waiting, time.monotonic()
        return self._since + (self.longest_wait if is_waiting else self._timeout) - time.monotonic()


def run(script: Path, timeout: float, output: Output) -> Exit:
    """Run a bash script without imagebuild's credentials, and stop all that it leaves running.

    The timeout does not run while the script says that it is waiting. Raise SiteFault if it ends
    in that state, or waits for too long.
    """
    tail = ""

    def remember(text: str) -> None:
        nonlocal tail
        tail = (tail + text)[-4000:]
        output(text)

    with tempfile.NamedTemporaryFile(prefix="imagebuild-job-") as states:
        clock = _Clock(Path(states.name), timeout)
        status = _run(script, states.name, clock, remember)
        if status is not None:
            clock.seconds_left()  # The script's last word counts.
    if not clock.is_waiting:
        return Exit(status)
    if status is None:
        message = f"the job did not start within {clock.longest_wait:g} s"
        remedy = "Try again when nodes are free, or raise IMAGEBUILD_QUEUE_TIMEOUT."
    else:
        message = f"the scheduler or a node could not run the job (exit status {status})"
        remedy = "This is no result for the image. Mend the cause, and run the check again."
    details = excerpt.of_failure(without_secrets(tail).splitlines(), tail=5)
    raise SiteFault(message, where=script, remedy=remedy, details=details)


def _run(script: Path, states: str, clock: _Clock, output: Output) -> int | None:
    env = {name: text for name, text in os.environ.items() if not name.startswith(_CREDENTIALS)}
    with subprocess.Popen(
        ["bash", "-euo", "pipefail", "-O", "inherit_errexit", script],
        env={**env, "IMAGEBUILD_JOB_STATE": states},
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        start_new_session=True,
    ) as process:
        try:
            with programs.stopped_if_we_die(process.pid, signal.SIGTERM):
                return _follow(process, clock.seconds_left, output)
        finally:
            for number in (signal.SIGTERM, signal.SIGKILL):
                with suppress(ProcessLookupError):
                    os.killpg(process.pid, number)
                _follow(process, _countdown(_GRACE), output)


def _follow(
    process: "subprocess.Popen[bytes]", seconds_left: Callable[[], float], output: Output
) -> int | None:
    """Pass on the process's output. Return its exit status, or None at the deadline."""
    assert process.stdout is not None
    decode = codecs.getincrementaldecoder("utf-8")("replace").decode
    with selectors.DefaultSelector() as selector:
        selector.register(process.stdout, selectors.EVENT_READ)
        while seconds_left() > 0:
            if not selector.select(_POLL):
                continue
            if chunk := os.read(process.stdout.fileno(), 1 << 16):
                output(decode(chunk))
                continue
            with suppress(subprocess.TimeoutExpired):
                return process.wait(_POLL)
    return None


def _countdown(seconds: float) -> Callable[[], float]:
    deadline = time.monotonic() + seconds
    return lambda: deadline - time.monotonic()


def _longest_wait() -> float:
    try:
        return float(os.environ.get("IMAGEBUILD_QUEUE_TIMEOUT") or _LONGEST_WAIT)
    except ValueError:
        raise UsageError("IMAGEBUILD_QUEUE_TIMEOUT must be a number of seconds") from None
