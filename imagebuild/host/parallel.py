"""Waiting for several requests at a time."""

from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

T = TypeVar("T")
R = TypeVar("R")

_REQUESTS_AT_ONCE = 8


def for_each(read: Callable[[T], R], items: Iterable[T]) -> list[R]:
    """Call a function that waits for the registry on several items at a time."""
    pool = ThreadPoolExecutor(_REQUESTS_AT_ONCE)
    try:
        return list(pool.map(read, items))
    finally:
        pool.shutdown(cancel_futures=True)
