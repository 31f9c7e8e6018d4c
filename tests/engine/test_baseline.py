"""Releases that must keep up with the bandwidth of an earlier one."""

import json

import pytest

from tests.support import actions, gitlab, logs
from tests.support.crash_points import REGISTRIES
from tests.support.releases import FABRIC, RUNS

pytestmark = pytest.mark.xdist_group("releases")

BANDWIDTH = {"name": "bandwidth", "tier": "fabric", "run": "true", "judge": "rccl-tests"}
CHECKS = (RUNS, FABRIC, BANDWIDTH)
USES = "Using network ROCM-IB"


@pytest.fixture
def made(campaign):
    """`second` is the last stable release. Nothing is measured yet."""
    return campaign.releases[next(iter(REGISTRIES))]


@pytest.fixture
def site(made):
    with made.copy() as site:
        site.recipe(3, CHECKS)
        yield site


def cluster(site, speed, nodes=2):
    """Make the launcher `cluster` measure this fraction of the full speed."""
    hosts = [f"node-{number}" for number in range(nodes)]
    networks = (logs.info(USES, hosts[n % nodes], 100 + n, n) for n in range(8))
    log = "".join(networks) + logs.log(speed=speed, hosts=hosts)
    site.project.write("cluster.sh", f"cat <<'LOG'\n{log}LOG\n")


def measure(site, digest, speed, nodes=2):
    cluster(site, speed, nodes)
    site.verify(digest, "cluster").expect(0)


def nightly(site, digest, baseline, *options):
    return site.promote(digest, "--tag=nightly", f"--baseline={baseline}", *options)


def test_small_losses_pass_night_to_night_and_are_stopped_by_the_stable_release(site, made):
    measure(site, made.second, 1.0)
    measure(site, made.first, 0.97)
    first_night = nightly(site, made.first, "stable").expect(0)
    assert first_night.recipe["baseline"] == f"{site.name}@{made.second}"

    measure(site, made.candidate, 0.94)
    before = site.repository.digests()
    for stable in ("stable", f"{site.name}:app"):
        nightly(site, made.candidate, stable).expect(5, "'bandwidth' is slower", made.second)
    nightly(site, made.candidate, "stable", "--min-size=1M").expect(5, "of 4 sizes")
    nightly(site, made.candidate, "stable", "--min-size=1T").expect(2, "smaller --min-size")
    assert site.repository.digests() == before
    nightly(site, made.candidate, f"{site.name}:nightly").expect(0)
    nightly(site, made.candidate, "stable", "--tolerance=10%").expect(0)


def test_a_candidate_that_lacks_a_measurement_fails(site, made):
    measure(site, made.second, 1.0)
    for baseline in ("stable", f"{site.name}:app"):
        result = nightly(site, made.candidate, baseline, "--allow-skip=fabric")
        result.expect(5, "lacks a measurement")
    assert site.repository.digest("nightly") is None


def test_only_the_stable_baseline_may_be_absent_or_of_unlike_hardware(site, made):
    measure(site, made.candidate, 0.5)
    nightly(site, made.candidate, f"{site.name}:none").expect(6, "there is no image")
    nightly(site, made.candidate, f"{site.name}:app").expect(5, "has no measurement")
    nightly(site, made.candidate, "stable").expect(0, "without a baseline")

    measure(site, made.second, 1.0, nodes=4)
    nightly(site, made.candidate, f"{site.name}:app").expect(5, "other hardware", "4 nodes")
    result = nightly(site, made.candidate, "stable").expect(0, "without a baseline")
    assert result.recipe["baseline"] is None


def test_the_stable_baseline_is_the_last_that_stands_and_was_measured_alike(site, made):
    measure(site, made.first, 1.0)
    measure(site, made.candidate, 1.0)
    site.promote(made.first).expect(0)
    measure(site, made.second, 1.0, nodes=4)
    site.promote(made.second).expect(0)
    result = nightly(site, made.candidate, "stable").expect(0)
    assert result.recipe["baseline"].endswith(made.first)

    measure(site, made.second, 2.0)
    nightly(site, made.candidate, "stable").expect(5, made.second)
    site.run("rollback").expect(0)
    nightly(site, made.candidate, "stable").expect(0)


def test_a_check_that_the_last_stable_release_has_dropped_stops_no_nightly(site, made):
    measure(site, made.second, 1.0)
    site.promote(made.second, "--tag=app", "--tag=app-2").expect(0)
    site.recipe(3)
    nightly(site, made.candidate, "stable").expect(5, "lacks a measurement")
    site.promote(made.first).expect(0)
    nightly(site, made.candidate, "stable").expect(0, "without a baseline")


def test_a_build_that_is_slower_stays_a_candidate(site, made):
    measure(site, made.second, 1.0)
    site.recipe(4, CHECKS)
    cluster(site, 0.9)
    options = ("--launcher=cluster.sh", "--baseline=stable")
    site.project.build(*options).expect(2, "needs --push")
    site.project.build("--push", "--tolerance=20").expect(2, "need a baseline")
    site.project.build("--push", *options).expect(5, "is slower")
    assert site.released() == [made.second] * 2
    assert site.project.build("--push", *options, "--tolerance=20").expect(0).recipe["published"]


@pytest.mark.parametrize("system", ["github", "gitlab"])
def test_the_nightly_templates_compare_with_the_stable_release(site, made, system):
    site.project.run("init", f"--ci={system}").expect(0)
    runner = actions.Runner(site.project) if system == "github" else gitlab.Runner(site.project)

    def promote(tag):
        if system == "github":
            given = {"RECIPE": "app", "DIGEST": made.candidate, "IMAGEBUILD_REPOSITORY": site.name}
            return runner.run("pipeline", "promote", NIGHTLY="yes", TAGS=tag, **given)
        built = {"recipes": [{"name": "app", "status": "ok", "digest": made.candidate}]}
        site.project.write(runner.artifacts / "imagebuild-build/result.json", json.dumps(built))
        return runner.run("promote", NIGHTLY="yes", RELEASE_TAGS=tag)

    measure(site, made.candidate, 0.9)
    promote("first").expect(0, "without a baseline")
    measure(site, made.second, 1.0)
    promote("second").expect(5, "'bandwidth' is slower")
    assert [site.repository.digest(tag) for tag in ("first", "second")] == [made.candidate, None]
