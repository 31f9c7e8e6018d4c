"""How fast the machine is while something is timed. A shared one drifts by the minute."""

import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager

_EVERY = 4
"""Seconds. A sample then costs about a hundredth of one core."""


@contextmanager
def sampled() -> Iterator[list[float]]:
    """Fills with the CPU seconds of one fixed sum, which waiting for a core does not lengthen."""
    samples: list[float] = []
    done = threading.Event()

    def sample() -> None:
        while not samples or not done.wait(_EVERY):
            began = time.thread_time()
            sum(len(str(number)) for number in range(300_000))
            samples.append(time.thread_time() - began)

    thread = threading.Thread(target=sample)
    thread.start()
    try:
        yield samples
    finally:
        done.set()
        thread.join()
