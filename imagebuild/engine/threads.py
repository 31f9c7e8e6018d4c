"""Threads whose work in the engine stops on Ctrl-C."""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

from imagebuild.engine.engine import Engine


@contextmanager
def threads(engine: Engine, count: int) -> Iterator[ThreadPoolExecutor]:
    """Yield a thread pool. On Ctrl-C, cancel its work in the engine and wait for the cleanup."""
    pool = ThreadPoolExecutor(count)
    try:
        yield pool
    except KeyboardInterrupt:
        engine.cancel()
        raise
    finally:
        pool.shutdown(cancel_futures=True)
