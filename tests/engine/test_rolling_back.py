"""An older digest can be released again, unless a check has failed on it since."""

import json
import uuid
from types import SimpleNamespace

import pytest

from tests.support import docker, hosts
from tests.support.project import Project
from tests.support.registry import Repository
from tests.support.servers import Proxy

pytestmark = pytest.mark.xdist_group("rolling back")

NEEDS_ONE_GPU = {"name": "one GPU", "tier": "gpu", "run": "exit $((GPU_COUNT - 1))"}


@pytest.fixture(scope="module")
def history(registry_address, tmp_path_factory):
    """Two releases. The newer one has failed since, on a host with two GPUs."""
    project = Project(tmp_path_factory.mktemp("history"))
    repository = Repository(registry_address, f"tests/{uuid.uuid4().hex[:12]}")
    host = hosts.make(project, ["gfx950", "gfx950"])
    second_gpu = host / "dev/dri/renderD129"
    with docker.Bases() as bases:
        base, digests = bases.new(), []
        second_gpu.rename(host / "spare")
        for number in "12":
            project.recipe(base, env={"NUMBER": number}, checks=[NEEDS_ONE_GPU])
            pushed = project.build("--push", "--repository", repository).expect(0)
            digests.append(pushed.recipe["digest"])
        (host / "spare").rename(second_gpu)

        project.env["IMAGEBUILD_REPOSITORY"] = str(repository)
        project.run("verify", "app", "--digest", digests[1]).expect(5, "exited with status 1")
        (host / "dev/kfd").unlink()
        bases.forget()
        older, failed = digests
        yield SimpleNamespace(
            project=project, repository=repository, base=base, older=older, failed=failed
        )


def test_an_older_digest_is_found_and_released_again(history):
    sbom = history.project.run("sbom", f"{history.repository}@{history.older}").expect(0).out
    digest = json.loads(sbom)["metadata"]["component"]["version"]
    history.project.run("promote", "app", "--digest", digest).expect(0)
    assert history.repository.digest("app") == history.older


def test_neither_a_skip_nor_dropping_the_check_excuses_a_failure(history):
    promote = ["promote", "app", "--digest", history.failed]
    history.project.run(*promote, "--allow-skip=gpu").expect(5, "failed")
    history.project.run(*promote, "--set=checks=[]").expect(5, "has not passed since")


def test_a_digest_of_another_recipe_is_refused(history):
    history.project.recipe(history.base, "other")
    promote = ["promote", "other", "--digest", history.older]
    history.project.run(*promote).expect(2, "is an image of app")
    assert history.repository.digest("other") is None


def test_a_failed_candidate_is_built_again_and_keeps_its_failure(history):
    project, repository = history.project, history.repository
    released = repository.digest("app")
    assert project.run("plan", "app", "--json").actions["image"] == "build"
    assert project.run("plan", "app", "--json", "--set=checks=[]").actions["image"] == "cached"
    project.build("--push", "--allow-skip=gpu").expect(5, "failed")

    with Proxy(repository.address) as proxy:
        proxy.fail("PUT .*/manifests/verdict-", 400)
        project.build("--candidate", f"--repository={proxy.address}/{repository.path}").expect(6)
    project.build("--push", "--allow-skip=gpu").expect(5, "failed")

    rebuilt = project.build("--candidate").expect(0).recipe["digest"]
    project.run("promote", "app", "--digest", rebuilt, "--allow-skip=gpu").expect(5, "failed")
    assert repository.digest("app") == released
