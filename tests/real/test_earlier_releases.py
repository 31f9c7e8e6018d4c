"""What earlier versions really published still verifies, promotes and rolls back.

It exports those versions from git, and so needs the history.
"""

import shutil
import subprocess

import pytest

from tests.support.profiles import Ghcr, Harbor
from tests.support.project import ROOT, component, finished
from tests.support.releases import FABRIC, Site

# Each has a fault that the image check did not ask about then.
RECIPES = {
    "prefix": {"a": component('ln -s /gone "$PREFIX/link"; mkdir -m 700 "$PREFIX/closed"')},
    "no prefix": {"app": {"kind": "system", "install": "ln -s /gone /opt/link"}},
}


def exported(commit, folder):
    archive = folder / "earlier.tar"
    subprocess.run(["git", "archive", "-o", archive, commit], cwd=ROOT, check=True)
    shutil.unpack_archive(archive, folder / "earlier")
    return str(folder / "earlier")


@pytest.mark.parametrize("commit", ["751bec8", "63becdb"])
@pytest.mark.parametrize("components", RECIPES.values(), ids=RECIPES)
def test_releases_and_a_candidate(
    commit, components, project, published_base, repository, tmp_path
):
    project.env["IMAGEBUILD_REPOSITORY"] = str(repository)
    env = project.environment(PYTHONPATH=exported(commit, tmp_path))

    def publish(number, option):
        checks = [{"name": "runs", "run": "true"}]
        project.recipe(published_base, components=components, env={"N": number}, checks=checks)
        built = finished(project.start("build", "app", "--json", option, env=env))
        return built.expect(0).recipe["digest"]

    first, second = publish("1", "--push"), publish("2", "--push")
    candidate = publish("3", "--candidate")

    def run(command, *options):
        return project.run(command, "app", *options).expect(0)

    run("promote", "--digest", first, "--to", f"{repository}-site", "--tag", "app")
    run("rollback")
    assert repository.digest("app") == first
    for digest in (first, second):
        assert "/gone" in run("verify", "--digest", digest).err or "app" in components
    run("promote", "--digest", candidate)
    assert repository.digest("app") == candidate
    run("rollback")
    assert repository.digest("app") == first


@pytest.mark.parametrize("profile", [Harbor, Ghcr], ids=["referrers", "tags"])
def test_format_2_opens_whole_and_its_writer_refuses_newer_records(
    profile, project, base, repository, tmp_path
):
    source = exported("63becdb", tmp_path)
    with profile(repository.address) as proxy:
        site = Site(project, base, repository, proxy)

        def earlier(command, *options):
            env = project.environment(PYTHONPATH=source)
            return finished(project.start(command, "--json", *options, env=env))

        def build(number, how):
            site.recipe(number, [FABRIC])
            return earlier("build", "app", how, "--launcher=pass.sh").expect(0).recipe["digest"]

        first, withdrawn = build(1, "--push"), build(2, "--push")
        earlier("rollback", "app", "--reason=it hangs").expect(0)
        passed, failed = build(3, "--candidate"), build(4, "--candidate")
        earlier("verify", "app", "--tier=fabric", "--launcher=fail.sh").expect(5)
        assert bool(proxy.referrers) == (profile is Harbor)

        for digest in (first, withdrawn, passed, failed):
            then = earlier("inspect", f"{site.name}@{digest}").expect(0).json
            assert _within(then, site.inspect(digest))
        assert _within(earlier("history", "app").expect(0).json, site.run("history").json)
        site.promote(withdrawn).expect(5, "it hangs")
        site.promote(failed, "--allow-skip=fabric").expect(5, "'across nodes' failed")
        site.verify(failed, "pass").expect(0)
        site.promote(failed).expect(0)

        site.verify(passed, "fail").expect(5)
        earlier("promote", "app", "--digest", passed).expect(6, "Upgrade imagebuild")
        earlier("rollback", "app").expect(6, "Upgrade imagebuild")
        assert site.released() == [failed] * 2


def _within(then, now):
    """Tell whether two JSON values are equal, apart from keys that only `now` has."""
    if isinstance(then, dict):
        return all(_within(value, now[key]) for key, value in then.items())
    if isinstance(then, list):
        return len(then) == len(now) and all(map(_within, then, now))
    return then == now
