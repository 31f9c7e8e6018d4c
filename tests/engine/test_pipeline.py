"""The shipped workflows' own scripts, on a real engine and registry."""

from tests.support import hosts
from tests.support.actions import Runner
from tests.support.project import component
from tests.support.registry import Repository
from tests.support.sources import Repo

GPU_CHECK = {"name": "has | a `GPU`", "tier": "gpu", "run": "test -c /dev/kfd"}


def test_a_nightly_goes_from_job_to_job_past_a_recipe_that_fails(
    project, published_base, repository
):
    noisy = component('echo "::error::forged"; echo compiling; touch "$PREFIX/a"')
    project.recipe(published_base, components={"a": noisy}, checks=[GPU_CHECK])
    project.recipe(published_base, "broken", components={"b": component("exit 7")})
    project.run("lock", "--all").expect(0)
    runner, shared = Runner(project), {"IMAGEBUILD_REPOSITORY": str(repository), "NIGHTLY": "yes"}

    said = runner.run("pipeline", "build", RECIPES="--all", **shared).expect(4).err
    commands = [line.split("::")[1] for line in said.splitlines() if line.startswith("::")]
    assert (commands.count("error"), commands.count("group")) == (1, commands.count("endgroup"))
    assert "compiling" in said.partition("::group::built   app/a ")[2].partition("::endgroup::")[0]
    assert "`broken`: failed" in runner.summary
    assert "| `` has \\| a `GPU` (gpu) `` | skip |" in runner.summary
    [image] = runner.output("images")
    assert runner.output("unverified") == [image]

    shared |= {"RECIPE": image["recipe"], "DIGEST": image["digest"]}
    tags = "{recipe}-nightly {recipe}-{date}"
    runner.run("pipeline", "promote", TAGS=tags, **shared).expect(5)
    assert (runner.output("images"), runner.output("published")) == ([], "false")
    hosts.make(project, ["gfx950"])
    runner.run("pipeline", "verify", **shared).expect(0)
    runner.run("pipeline", "promote", TAGS=tags, **shared).expect(0)
    assert runner.output("digest") == repository.digest("app-nightly") == image["digest"]
    assert runner.output("image") == f"{repository}@{image['digest']}"
    runner.run("pipeline", "promote", **shared).expect(0)
    assert (runner.output("published"), repository.digest("app")) == ("true", image["digest"])


def test_a_pull_request_writes_no_cache_and_needs_its_gpu(project, published_base, repository):
    project.recipe(published_base, checks=[GPU_CHECK])
    project.recipe(published_base, "untouched", components={"b": component("exit 7")})
    project.run("lock", "--all").expect(0)
    Repo(project.folder).commit()
    project.recipe(published_base, components={"a": component()}, checks=[GPU_CHECK])
    runner, cache = Runner(project), Repository(repository.address, f"{repository.path}-cache")
    env = {"TARGET": "main", "AFFECTED": "true", "IMAGEBUILD_CACHE": str(cache)}
    runner.run("pull-request", "build", **env).expect(0)
    runner.run("pull-request", "no-skip").expect(1)
    hosts.make(project, ["gfx950"])
    runner.run("pull-request", "build", **env).expect(0)
    runner.run("pull-request", "no-skip").expect(0)
    assert not cache.tags()
