"""Break each request of each command that releases, and see that the promises hold.

`python -m tests.support.crash_points` runs every case, and tests/engine/test_crash_points.py a
sample. After every case, each release tag names a digest that passed, no failure that was reported
is forgotten, and running the command again finishes the job.
"""

import argparse
import random
import re
import sys
import tempfile
import threading
import traceback
from collections import Counter
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import partial
from multiprocessing import get_context
from pathlib import Path
from unittest import mock

from tests.support import docker, registry
from tests.support.profiles import Harbor, Quay
from tests.support.releases import FABRIC, Releases
from tests.support.servers import error

FAULTS = ("cut before", "cut after", "401", "429", "500", "lost reply")


class _Breaking:
    """Makes a proxy break the request with the number `at`, while `fault` is set.

    After a cut it refuses everything, so nothing that the run still does has any effect. A status
    is given to each retry too, except to the engine, which would wait for a minute.
    """

    at = fault = None

    def __init__(self, *arguments, **options):
        super().__init__(*arguments, **options)
        self.lines = []
        self._counting = threading.Lock()
        self._broken_line = None

    def serve(self, request, body):
        if self.fault is None:
            return super().serve(request, body)
        line = f"{request.command} {request.path}"
        with self._counting:
            number = len(self.lines)
            self.lines.append(line)
        fault = self.fault
        is_engine = request.headers.get("User-Agent", "").startswith("docker/")
        is_cut = fault in ("cut before", "cut after") and number >= self.at
        if number == self.at and callable(fault):
            self.fault = None
            fault()
        elif number == self.at and fault in ("cut after", "lost reply"):
            self.answer(request, body)
        if is_cut:
            return request.answer(400, {}, error("DENIED", "the run has been cut"))
        if number == self.at and fault == "lost reply":
            request.close_connection = True
            return None
        if fault in ("401", "429", "500") and (number == self.at or line == self._broken_line):
            self._broken_line = None if is_engine else line
            code = {"401": "UNAUTHORIZED", "429": "TOOMANYREQUESTS", "500": "UNKNOWN"}[fault]
            return request.answer(int(fault), {}, error(code, "a fault"))
        return super().serve(request, body)


class _WriteOnce(_Breaking, Harbor):
    pass


class _StaleLists(_Breaking, Quay):
    pass


REGISTRIES = {
    "write-once tags": partial(_WriteOnce, mutable="app|latest"),
    "stale lists": _StaleLists,
}


# Each scenario has a command, and what must hold once that has ended in any way.


def _candidate(site, made):
    site.recipe(4, [FABRIC])
    return site.project.build("--candidate")


def _after_candidate(site, made, result):
    assert site.released() == [made.second] * 2
    digest = _candidate(site, made).expect(0).recipe["digest"]
    assert result.code or result.recipe["digest"] == digest
    site.run("promote", "--digest", digest).expect(5, "were skipped")
    site.run("promote", "--digest", digest, "--allow-skip=fabric").expect(0)
    assert site.released() == [digest] * 2
    assert {f"sbom-{digest[7:]}", f"provenance-{digest[7:]}"} < site.repository.tags()


def _verify(site, made):
    return site.verify(made.candidate, "fail")


def _after_verify(site, made, result):
    assert result.code in (5, 6)
    if _has_run(site, "failed"):
        site.promote(made.candidate, "--allow-skip=fabric").expect(5)
    _verify(site, made).expect(5)
    site.promote(made.candidate, "--allow-skip=fabric").expect(5, "'across nodes' failed")
    assert site.released() == [made.second] * 2


def _promote(site, made):
    return site.promote(made.candidate)


def _after_promote(site, made, result):
    released = site.released()
    assert set(released) <= ({made.second, made.candidate} if result.code else {made.candidate})
    if made.candidate in released:
        assert site.history()[0] == made.candidate
    _promote(site, made).expect(0)
    assert site.released() == [made.candidate] * 2
    assert site.history() == [made.candidate, made.second, made.first]


def _promote_elsewhere(site, made):
    return site.promote(made.candidate, f"--to={site.name}/production")


def _after_promote_elsewhere(site, made, result):
    there = registry.Repository(site.repository.address, f"{site.repository.path}/production")
    without_its_origin = [made.candidate, f"--repository={site.name}/production"]
    if there.digest("app"):
        site.promote(*without_its_origin).expect(0)
    _promote_elsewhere(site, made).expect(0)
    assert (there.digest("app"), there.digest("latest")) == (made.candidate,) * 2
    assert not site.promote(*without_its_origin).expect(0).recipe["published"]
    assert {f"sbom-{made.candidate[7:]}", f"provenance-{made.candidate[7:]}"} < there.tags()


def _rollback(site, made):
    return site.run("rollback")


def _after_rollback(site, made, result):
    released = site.released()
    assert set(released) <= ({made.first, made.second} if result.code else {made.first})
    if made.first in released:
        site.promote(made.second).expect(5, "withdrawn")
    if released != [made.first] * 2:  # Any machine can finish this.
        site.project.env["IMAGEBUILD_HOME"] += "-elsewhere"
    if result.code:
        _rollback(site, made).expect(0)
    site.promote(made.second).expect(5, "withdrawn")
    assert site.released() == [made.first] * 2
    assert site.history() == [made.first, made.second, made.first]


def _reinstate(site, made):
    fault, site.proxy.fault = site.proxy.fault, None
    site.run("rollback").expect(0)
    site.proxy.fault = fault
    return site.promote(made.second, "--reinstate")


def _after_reinstate(site, made, result):
    site.promote(made.second, "--reinstate").expect(0)
    assert site.released() == [made.second] * 2
    assert not any(each["withdrawn"] for each in site.run("history").json["releases"])
    site.run("rollback").expect(0)
    site.promote(made.second).expect(5, "withdrawn")


SCENARIOS = {
    "build --candidate": (_candidate, _after_candidate),
    "verify": (_verify, _after_verify),
    "promote": (_promote, _after_promote),
    "promote --to": (_promote_elsewhere, _after_promote_elsewhere),
    "rollback": (_rollback, _after_rollback),
    "promote --reinstate": (_reinstate, _after_reinstate),
}


# Each pair has two commands, and what must hold once one has run in the middle of the other.
# `seen` is what had happened when the second began: the first one's requests, and its checks.


def _verify_passing(site, made):
    return site.verify(made.candidate, "pass")


def _after_two_verdicts(site, made, outer, seen):
    pass_may_have_read_the_failure = "failed" in seen if outer is _verify else "passed" not in seen
    if not pass_may_have_read_the_failure:
        site.promote(made.candidate).expect(5, "'across nodes' failed")
    assert site.inspect(made.candidate)["unfinished_runs"] == []


def _after_failure_and_promote(site, made, outer, seen):
    # A release reads the records for the last time after it has looked at the tags.
    was_known = "failed" in seen if outer is _verify else not any("/app-sha256-" in s for s in seen)
    assert set(site.released()) <= ({made.second} if was_known else {made.second, made.candidate})
    site.promote(made.candidate).expect(5, "'across nodes' failed")


def _promote_again(site, made):
    return site.promote(made.second)


def _after_rollback_and_promote(site, made, outer, seen):
    _promote_again(site, made).expect(5, "withdrawn")
    assert site.released() == [made.first] * 2


def _promote_older(site, made):
    return site.promote(made.first)


def _after_two_releases(site, made, outer, seen):
    assert set(site.released()) <= {made.first, made.candidate}
    if isinstance(site.proxy, Quay):  # If both took one number, only a current list shows both.
        site.proxy.cache.clear()
    assert sorted(site.history()[:2]) == sorted([made.first, made.candidate])


_PAIRS = {
    ("a failing verify", "a passing verify"): (_verify, _verify_passing, _after_two_verdicts),
    ("a failing verify", "promote"): (_verify, _promote, _after_failure_and_promote),
    ("rollback", "an unchanged promote"): (_rollback, _promote_again, _after_rollback_and_promote),
    ("promote", "promote of an older image"): (_promote, _promote_older, _after_two_releases),
}
INTERLEAVED = {}
for (_one, _other), (_first, _second, _after) in _PAIRS.items():
    INTERLEAVED[f"{_other} during {_one}"] = (_first, _second, _after)
    INTERLEAVED[f"{_one} during {_other}"] = (_second, _first, _after)


def _has_run(site, outcome):
    return (site.project.folder / f"{outcome}.mark").exists()


@dataclass(frozen=True)
class Case:
    registry: str
    scenario: str
    number: int
    request: str
    fault: str


class Campaign:
    """`releases` has the history to start from, for each name of REGISTRIES."""

    def __init__(self, releases):
        self.releases = releases

    def cases(self, kind, scenario, *, only_writes=False):
        """Run the scenario once without a fault, and return a case for each way to break it."""
        made = self.releases[kind]
        command = (SCENARIOS | INTERLEAVED)[scenario][0]
        with made.copy(REGISTRIES[kind]) as site:
            site.proxy.fault, site.proxy.at = "none", -1
            command(site, made)
        faults = FAULTS if scenario in SCENARIOS else ("another run",)
        numbered = enumerate(site.proxy.lines)
        # `promote` with these options reads much as it does without them.
        if scenario.startswith("promote --") or only_writes:
            numbered = [each for each in numbered if re.match("PUT .*/manifests/", each[1])]
        return [Case(kind, scenario, *each, fault) for each in numbered for fault in faults]

    def run(self, case):
        made = self.releases[case.registry]
        with made.copy(REGISTRIES[case.registry]) as site:
            site.proxy.at = case.number
            if case.scenario in SCENARIOS:
                command, after = SCENARIOS[case.scenario]
                site.proxy.fault = case.fault
                result = command(site, made)
                site.proxy.fault = None
                assert result.code in (0, 5, 6), result.err
                if case.fault == "lost reply":
                    assert result.code != 6, result.err
                after(site, made, result)
            else:
                self._interleave(site, made, *INTERLEAVED[case.scenario])

    def _interleave(self, site, made, outer, inner, after):
        seen, results = [], []

        def run_inner():
            seen.extend(site.proxy.lines[:-1])
            seen.extend(outcome for outcome in ("passed", "failed") if _has_run(site, outcome))
            with mock.patch.object(site.project, "runs_in_own_process", new=True):
                results.append(inner(site, made))

        site.proxy.fault = run_inner
        results.append(outer(site, made))
        if site.proxy.fault:  # This time it needed fewer requests.
            site.proxy.fault = None
            run_inner()
        assert [each.code in (0, 5) for each in results] == [True, True], results
        after(site, made, outer, seen)


@contextmanager
def campaign(distribution, folder):
    """Yield a Campaign on the running registry `distribution`."""
    with docker.Bases() as bases:
        yield Campaign(dict.fromkeys(REGISTRIES, Releases(distribution, bases.new(), folder)))


def _attempt(case):
    try:
        _CAMPAIGN.run(case)
    except Exception:  # noqa: BLE001  (it is printed, and the other cases go on)
        return case, traceback.format_exc(limit=-2)
    return case, None


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--scenario", choices=[*SCENARIOS, *INTERLEAVED], action="append")
    parser.add_argument("--workers", type=int, default=4)
    parser.add_argument("--only-writes", action="store_true")
    given = parser.parse_args()
    with ExitStack() as stack:
        address, _ = stack.enter_context(registry.started())
        scratch = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        _CAMPAIGN = stack.enter_context(campaign(address, scratch))
        every = []
        for name in given.scenario or [*SCENARIOS, *INTERLEAVED]:
            every += _CAMPAIGN.cases("stale lists", name, only_writes=given.only_writes)
            every += _CAMPAIGN.cases("write-once tags", name, only_writes=True)
        random.Random(0).shuffle(every)  # The workers then do not all wait for the engine at once.
        print(f"{len(every)} cases", flush=True)
        counts = Counter()
        with get_context("fork").Pool(given.workers) as pool:
            for done, failure in pool.imap_unordered(_attempt, every):
                counts[done.scenario, "failed" if failure else "held"] += 1
                if counts.total() % 25 == 0:
                    print(f"{counts.total()} done", flush=True)
                if failure:
                    print(done, failure, sep="\n", flush=True)
        for (name, outcome), count in sorted(counts.items()):
            print(f"{count:5} {outcome:6} {name}")
    sys.exit(any(outcome == "failed" for _, outcome in counts))
