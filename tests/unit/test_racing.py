"""Runs that share a home or a project. The server holds one back while the other goes on."""

import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from imagebuild.fetching.fetcher import Fetcher
from imagebuild.recipe.loading.project import Project
from tests.support.project import component, finished
from tests.support.sources import Repo, archive, sha256

BASE = "imagebuild.local/any:1"
CONTENT = archive({"file": "one"})


@pytest.mark.parametrize("kind", ["pinned", "unpinned", "git"])
def test_two_runs_with_one_home_bring_a_source_once(project, web, tmp_path, kind):
    source, request = {"url": web.add("a.tgz", CONTENT)}, "a.tgz"
    if kind == "pinned":
        source["sha256"] = sha256(CONTENT)
    elif kind == "git":
        commit = (repo := Repo(tmp_path / "repo")).commit({"file": "one"})
        repo.git("clone", "--bare", ".", web.folder / "a.git")
        repo.git("-C", web.folder / "a.git", "update-server-info")
        source, request = {"git": f"{web.url}/a.git", "commit": commit}, commit[2:]
    project.recipe(BASE, components={"a": component(**source)})
    made = Project(project.folder / "recipes").load("app").stacks[0].components["a"]
    one_waits = threading.Event()
    web.fail(request, before=lambda: one_waits.wait(60))

    def fetch(store):
        store.fetch(made, pin := made.source.stated_pin or store.pin(made.source))
        return pin

    stores = [Fetcher(project.home, [], lambda _: one_waits.set()) for _ in range(2)]
    with ThreadPoolExecutor() as pool:
        assert len(set(pool.map(fetch, stores))) == 1
    assert (web.count(request), len(list(project.home.glob("sources/*/*")))) == (1, 1)


def test_a_later_run_asks_the_server_again(project, web):
    project.recipe(BASE, components={"a": component(url=web.add("a.tgz", CONTENT))})
    project.run("lock", "app").expect(0)
    web.add("a.tgz", changed := archive({"file": "two"}))
    project.run("lock", "app", "--update").expect(0)
    assert sha256(changed) in project.read("recipes/app.lock")


@pytest.mark.parametrize(
    ("command", "version"),
    [("bump app a 2", "2"), ("lock app", "1"), ("fetch app --no-base", "1")],
)
def test_a_bump_during_another_command_loses_nothing(project, web, command, version):
    for name in ("a-1", "a-2", "b-1", "b-2"):
        web.add(name, archive({"file": name}))
    parts = {name: component(url=f"{web.url}/{name}-{{version}}", version="1") for name in "ab"}
    project.recipe(BASE, components=parts)
    project.run("render", "app").expect(0)
    other = []
    web.fail(
        f"a-{version}", before=lambda: other.append(finished(project.start("bump", "app", "b", 2)))
    )
    project.run(*command.split()).expect(0)
    other[0].expect(0)

    stack = Project(project.folder / "recipes").load("app").stacks[0]
    assert [each.version for each in stack.components.values()] == [version, "2"]
    assert web.count(f"a-{version}") == 1
    if not command.startswith("fetch"):
        project.run("render", "app", "--check").expect(0)
    project.run("lock", "app", "--check").expect(0)
