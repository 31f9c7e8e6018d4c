"""Waiting for several requests at a time."""

from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

from imagebuild.host.tls import CONNECTIONS

T = TypeVar("T")
R = TypeVar("R")


def for_each(read: Callable[[T], R], items: Iterable[T]) -> list[R]:
    """Call a function that waits for the registry on several items at a time."""
    pool = ThreadPoolExecutor(CONNECTIONS)
    try:
        return list(pool.map(read, items))
    finally:
        pool.shutdown(cancel_futures=True)
