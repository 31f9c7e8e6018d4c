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
"""Seconds that a scheduler gets to take its job off the nodes."""


def run(script: Path, timeout: float, output: Output) -> Exit:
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
    """The exit status, or None at the deadline."""
    assert process.stdout is not None
    decode = codecs.getincrementaldecoder("utf-8")("replace").decode
    with selectors.DefaultSelector() as selector, suppress(subprocess.TimeoutExpired):
        selector.register(process.stdout, selectors.EVENT_READ)
        while (left := deadline - time.monotonic()) > 0 and selector.select(left):
            if not (chunk := os.read(process.stdout.fileno(), 1 << 16)):
                return process.wait(left)
            output(decode(chunk))
    return None
