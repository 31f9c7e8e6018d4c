"""Running a program of this machine that converts files, and ending one with this process."""

import re
import signal
import subprocess
import tempfile
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress

from imagebuild.errors import SourceError
from imagebuild.events import Output
from imagebuild.text import excerpt


def run(command: Sequence[str], output: Output, feed: Iterable[bytes] = ()) -> None:
    """Run a program with `feed` as its input. Raise SourceError if it fails."""
    with tempfile.TemporaryFile("w+", errors="replace") as log:
        process = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=log, stderr=log)
        assert process.stdin is not None
        try:
            with suppress(BrokenPipeError):  # It has ended early, and its status says why.
                process.stdin.writelines(feed)
                process.stdin.close()
            process.wait()
        finally:
            process.kill()
            process.communicate()
        log.seek(0)
        said = log.read()
    output(said)
    if process.returncode != 0:
        raise SourceError(
            f"{command[0]} failed with exit status {process.returncode}",
            details=excerpt.of_failure(said.splitlines(), tail=5),
            remedy="Check the free space on the disk that it writes to.",
        )


@contextmanager
def stopped_if_we_die(group: int, number: signal.Signals) -> Iterator[None]:
    """Have a process group get a signal if this process is killed while the block runs."""
    name = number.name.removeprefix("SIG")
    watch = ["sh", "-c", f"read -r _; kill -s {name} -- -{group}"]
    silent = subprocess.DEVNULL
    with subprocess.Popen(
        watch, stdin=subprocess.PIPE, stdout=silent, stderr=silent, start_new_session=True
    ) as watcher:
        try:
            yield
        finally:
            watcher.kill()


def version(command: Sequence[str]) -> tuple[int, ...]:
    """Return the first version number that a program prints, or (0,) if it prints none."""
    said = subprocess.run(command, capture_output=True, text=True, errors="replace").stdout
    found = re.search(r"\d+(\.\d+)+", said)
    return tuple(map(int, found[0].split("."))) if found else (0,)
