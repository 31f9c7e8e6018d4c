"""Running steps side by side, the longest chain first. A failure stops only what depends on it."""

from collections.abc import Callable, Collection, Iterator, Mapping
from concurrent.futures import FIRST_COMPLETED, Future, wait
from dataclasses import dataclass

from imagebuild.engine.interface import Engine
from imagebuild.engine.threads import threads

_TRANSFERS = 3


@dataclass(frozen=True)
class Work:
    run: Callable[[], bool]
    """Whether it succeeded."""
    after: frozenset[str] = frozenset()
    minutes: float = 0.1
    memory_gb: float = 0
    alone: bool = False
    is_light: bool = False
    """A transfer. It takes no step's place, and runs beside one that is alone."""


def run(work: Mapping[str, Work], parallel: int, memory_gb: float, engine: Engine) -> None:
    """`work` lists each piece after those that it waits for. What a failure blocks is never run."""
    waiting = dict.fromkeys(_longest_chain_first(work))
    unfinished = set(work)
    running: dict[Future[bool], str] = {}
    with threads(engine, parallel + _TRANSFERS) as pool:
        while True:
            is_full = False
            for key in [key for key in waiting if unfinished.isdisjoint(work[key].after)]:
                together = [
                    work[k]
                    for k in (*running.values(), key)
                    if work[k].is_light == work[key].is_light
                ]
                if work[key].is_light:
                    starts = len(together) <= _TRANSFERS
                else:  # no step overtakes one that does not fit yet, or that might wait for ever
                    is_full = is_full or not _fit(together, parallel, memory_gb)
                    starts = not is_full
                if starts:
                    del waiting[key]
                    running[pool.submit(work[key].run)] = key
            if not running:
                return
            for future in wait(running, return_when=FIRST_COMPLETED).done:
                key = running.pop(future)
                if future.result():
                    unfinished.remove(key)


def _fit(together: Collection[Work], parallel: int, memory_gb: float) -> bool:
    return len(together) == 1 or (
        len(together) <= parallel
        and sum(each.memory_gb for each in together) <= memory_gb
        and not any(each.alone for each in together)
    )


def _longest_chain_first(work: Mapping[str, Work]) -> Iterator[str]:
    behind = dict.fromkeys(work, 0.0)
    for key, piece in reversed([*work.items()]):
        for earlier in piece.after & work.keys():
            behind[earlier] = max(behind[earlier], behind[key] + piece.minutes)
    yield from sorted(work, key=lambda key: -(behind[key] + work[key].minutes))
