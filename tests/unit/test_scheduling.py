import threading
from unittest import mock

import pytest

from imagebuild.commands import gc
from imagebuild.engine.engine import Engine
from imagebuild.executor import scheduling
from imagebuild.executor.scheduling import Work
from imagebuild.fetching.fetcher import Fetcher
from imagebuild.host.machine import Machine, StoredItem
from imagebuild.oci.registry import Registry
from imagebuild.services import Services


def test_the_longest_chain_starts_first_and_a_failure_blocks_only_its_dependants():
    order = []

    def work(name, minutes, after=""):
        return Work(lambda: order.append(name) or name != "d", frozenset(after), minutes)

    pieces = {
        "a": work("a", 1),
        "b": work("b", 9, "a"),
        "c": work("c", 5),
        "d": work("d", 7),
        "e": work("e", 1, "d"),
    }
    scheduling.run(pieces, 1, 8, mock.create_autospec(Engine))
    assert order == ["a", "b", "d", "c"]


@pytest.mark.parametrize(
    ("first", "together"),
    [
        ({"memory_gb": 6}, True),
        ({"memory_gb": 7}, False),
        ({"memory_gb": 99}, False),
        ({"alone": True}, False),
    ],
)
def test_steps_run_together_only_if_they_fit(first, together):
    second_began, seen = threading.Event(), []
    waits = Work(
        lambda: seen.append(second_began.wait(60 if together else 0.2)) or True, minutes=9, **first
    )
    scheduling.run(
        {"a": waits, "b": Work(lambda: second_began.set() or True, memory_gb=2)},
        2,
        8,
        mock.create_autospec(Engine),
    )
    assert (seen, second_began.is_set()) == ([together], True)


def test_gc_by_size_takes_the_longest_unused_until_the_rest_fits():
    engine, registry, sources, host = (
        mock.create_autospec(kind, instance=True) for kind in (Engine, Registry, Fetcher, Machine)
    )
    services = Services(engine, registry, sources, host, print)
    services.host.used.return_value = {"old-but-used": 50, "old": 1}
    services.engine.kept.return_value = [
        StoredItem("image", f"a:{tag}", 10, 1) for tag in ("old-but-used", "old", "theirs")
    ]
    services.host.kept.return_value = [StoredItem("source", "newer", 10, 20)]
    assert [each.name for each in gc.choose(services, None, 15, any_home=False)] == [
        "a:old",
        "newer",
    ]
