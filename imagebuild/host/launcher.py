"""Running a launcher script on this machine, with a deadline."""

import codecs
import os
import selectors
import signal
import subprocess
import time
from contextlib import suppress
from pathlib import Path

from imagebuild.events import Output
from imagebuild.host.job import Exit

_CREDENTIALS = ("IMAGEBUILD_PUSH_", "IMAGEBUILD_PULL_", "COSIGN_")
_GRACE = 20
"""Seconds that a scheduler gets to cancel its job on the nodes."""


def run(script: Path, timeout: float, output: Output) -> Exit:
    """Run a bash script without imagebuild's credentials, and stop all that it leaves running."""
    env = {name: text for name, text in os.environ.items() if not name.startswith(_CREDENTIALS)}
    with subprocess.Popen(
        ["bash", "-euo", "pipefail", "-O", "inherit_errexit", script],
        env=env,
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        start_new_session=True,
    ) as process:
        try:
            return Exit(_follow(process, time.monotonic() + timeout, output))
        finally:
            for number in (signal.SIGTERM, signal.SIGKILL):
                with suppress(ProcessLookupError):
                    os.killpg(process.pid, number)
                _follow(process, time.monotonic() + _GRACE, output)


def _follow(process: "subprocess.Popen[bytes]", deadline: float, output: Output) -> int | None:
    """Pass on the process's output. Return its exit status, or None at the deadline."""
    assert process.stdout is not None
    decode = codecs.getincrementaldecoder("utf-8")("replace").decode
    with selectors.DefaultSelector() as selector, suppress(subprocess.TimeoutExpired):
        selector.register(process.stdout, selectors.EVENT_READ)
        while True:
            seconds_left = deadline - time.monotonic()
            if seconds_left <= 0 or not selector.select(seconds_left):
                break
            chunk = os.read(process.stdout.fileno(), 1 << 16)
            if not chunk:
                return process.wait(seconds_left)
            output(decode(chunk))
    return None
