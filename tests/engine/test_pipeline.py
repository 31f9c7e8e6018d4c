"""The scripts of the pipelines that `init --ci` writes, on a real engine and registry."""

from tests.support import gitlab, hosts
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


def test_the_nightly_audit_reports_one_compile_and_changes_nothing(project, published_base, cache):
    differs = component('echo $SRANDOM >"$PREFIX/a"')
    in_place = {"kind": "system", "install": "true"}
    project.recipe(published_base, components={"a": differs, "b": in_place})
    for system in ("github", "gitlab"):
        project.run("init", f"--ci={system}").expect(0)
    project.build("--step=a", "--cache", cache).expect(0)
    held, said = cache.digests(), "a differs from the cached result in 1 file"
    shared = {"IMAGEBUILD_CACHE": str(cache)}
    Runner(project).run("nightly", "audit", RECIPES="app", **shared).expect(0, said)
    gitlab.Runner(project, IMAGEBUILD_RECIPES="app", **shared).run("audit").expect(0, said)
    assert cache.digests() == held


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


def test_a_blank_project_is_released_on_gitlab_and_rolled_back_on_both(
    project, published_base, repository
):
    project.run("init", "app", "--base", published_base, "--ci=gitlab").expect(0)
    project.run("lock", "--all").expect(0)
    first = project.build("--push", f"--repository={repository}").expect(0).recipe["digest"]
    project.recipe(published_base, labels={"second": "yes"}, checks=[GPU_CHECK])
    shared = {"IMAGEBUILD_REPOSITORY": str(repository)}
    runner = gitlab.Runner(project, **shared)
    runner.run("build").expect(0)
    runner.run("promote").expect(5)
    hosts.make(project, ["gfx950"])
    runner.run("verify").expect(0)
    runner.run("promote").expect(0)
    second = repository.digest("app")
    assert second != first
    assert (runner.artifacts / "imagebuild-verify/app/junit.xml").exists()

    reason = """--it's "slow"; $(touch ran) *"""
    asked = {"rollback_recipe": "app", "rollback_reason": reason}
    assert first[7:19] in runner.run("rollback", asked).expect(2, "as rollback_to").out
    runner.run("rollback", asked | {"rollback_to": first}).expect(0)
    assert repository.digest("app") == first
    assert reason in project.run("history", "app", **shared).out

    project.run("promote", "app", f"--digest={second}", "--reinstate", **shared).expect(0)
    github, asked = Runner(project), {"RECIPE": "app", "REASON": reason, **shared}
    github.run("rollback", "rollback", GITHUB_RUN_ATTEMPT="2", **asked).expect(2)
    assert repository.digest("app") == second
    github.run("rollback", "rollback", **asked).expect(0)
    assert repository.digest("app") == first
    assert not (project.folder / "ran").exists()
