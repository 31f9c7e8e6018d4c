"""Running steps side by side, the longest chain first. A failure stops only what depends on it."""

from collections.abc import Callable, Collection, Mapping
from concurrent.futures import FIRST_COMPLETED, Future, wait
from dataclasses import dataclass

from imagebuild.engine.engine import Engine
from imagebuild.engine.threads import threads

TRANSFERS = 3


@dataclass(frozen=True)
class Work:
    run: Callable[[], bool]
    """Does the work, and returns whether it succeeded."""
    after: frozenset[str] = frozenset()
    minutes: float = 0.1
    memory_gb: float = 0
    alone: bool = False
    is_light: bool = False
    """True for a pull or an upload. The limits on steps, such as `alone`, do not apply to it."""


def run(work: Mapping[str, Work], parallel: int, memory_gb: float, engine: Engine) -> None:
    """Run the work side by side, within the limits. Work that waits for a failure is never run.

    `work` must list each piece after the pieces that it waits for.
    """
    waiting = dict.fromkeys(_longest_chain_first(work))
    unfinished = set(work)
    running: dict[Future[bool], str] = {}
    with threads(engine, parallel + TRANSFERS) as pool:
        while True:
            is_full = False
            ready = [key for key in waiting if unfinished.isdisjoint(work[key].after)]
            for key in ready:
                piece = work[key]
                active = [work[other] for other in running.values()]
                together = [piece, *(each for each in active if each.is_light == piece.is_light)]
                if piece.is_light:
                    starts = len(together) <= TRANSFERS
                else:
                    # Once a step does not fit, no later one may start, or it might wait for ever.
                    is_full = is_full or not _fit(together, parallel, memory_gb)
                    starts = not is_full
                if starts:
                    del waiting[key]
                    running[pool.submit(piece.run)] = key
            if not running:
                return
            for future in wait(running, return_when=FIRST_COMPLETED).done:
                key = running.pop(future)
                if future.result():
                    unfinished.remove(key)


def _fit(together: Collection[Work], parallel: int, memory_gb: float) -> bool:
    """Tell whether the steps may run at the same time. A single step always may."""
    return len(together) == 1 or (
        len(together) <= parallel
        and sum(each.memory_gb for each in together) <= memory_gb
        and not any(each.alone for each in together)
    )


def _longest_chain_first(work: Mapping[str, Work]) -> list[str]:
    """Sort the keys by the minutes of each piece plus the longest chain that waits for it."""
    minutes_after = dict.fromkeys(work, 0.0)
    for key, piece in reversed(list(work.items())):
        for earlier in piece.after & work.keys():
            minutes_after[earlier] = max(minutes_after[earlier], minutes_after[key] + piece.minutes)
    return sorted(work, key=lambda key: -(minutes_after[key] + work[key].minutes))
