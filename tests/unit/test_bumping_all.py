"""`bump --all --latest`, and the jobs that propose its results."""

import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from imagebuild.update import latest
from tests.support import actions, gitlab
from tests.support.project import component
from tests.support.sources import Repo, patch

BASE = "imagebuild.local/base:v1"


@pytest.fixture(scope="module")
def upstreams(tmp_path_factory):
    folder = tmp_path_factory.mktemp("upstreams")
    tags = {"rccl": ("rocm-7.0.2", "rocm-7.1.1"), "anp": ("v1.2.0", "v1.3.0"), "any": ("v1", "v2")}
    for name, releases in tags.items():
        repo = Repo(folder / name)
        for tag in releases:
            repo.commit({"file": f"{tag}\n"}, tag)
    return folder


def tagged(upstreams, **keys):
    return component(git=str(upstreams / "any"), tag="v1", **keys)


def recipe_with_a_pair_and_a_failure(project, upstreams):
    project.write("recipes/old.patch", patch("file", "v1", "mine"))
    components = {
        "patched": tagged(upstreams, patches=["old.patch"]),
        "rccl": {"git": str(upstreams / "rccl"), "tag": "rocm-7.0.2"},
        "anp": {"git": str(upstreams / "anp"), "tag": "v1.2.0"},
        "ainic": {"version": "1.117.5-a-77", "sha256": "a" * 64},
        "tool": tagged(upstreams),
    }
    project.recipe(BASE, gpu_targets=["gfx942"], components=components)


def moves(recipes):
    """The new tag of each component that moved, by recipe."""
    return {
        each["name"]: {c["subject"]: c["b"] for c in each["changes"] if c["field"] == "version"}
        for each in recipes
    }


def test_all_that_can_move_does_and_a_dry_run_says_the_same(project, upstreams, tmp_path):
    recipe_with_a_pair_and_a_failure(project, upstreams)
    project.recipe(name="a-child", extends="app")
    project.recipe(name="own", extends="app", components={"tool": {"tag": "v1"}})
    gone = component(git=str(tmp_path / "gone"), tag="v1")
    project.recipe(BASE, "other", components={"gone": gone, "tool": tagged(upstreams)})
    before = project.files()
    planned = project.run("bump", "--all", "--latest", "--dry-run", "--json").expect(3).json
    assert project.files() == before

    done = project.run("bump", "--all", "--latest", "--json")
    done.expect(3, "old.patch does not apply", "app keeps its patched", "other keeps its gone")
    assert done.json == planned | {"dry_run": False}
    moved = {"rccl": "rocm-7.1.1", "anp": "v1.3.0", "tool": "v2"}
    assert moves(done.json["recipes"]) == {"app": moved, "own": moved, "other": {"tool": "v2"}}
    assert moves(done.json["followers"]) == {"a-child": moved}
    assert sorted(map(sorted, done.json["groups"])) == [["anp", "rccl"], ["tool"]]
    assert project.files()["recipes/a-child.yaml"] == before["recipes/a-child.yaml"]
    assert "rccl" not in project.read("recipes/own.yaml")


@pytest.mark.parametrize(
    ("words", "moved"),
    [
        ("--all a", {"app": {"a": "v2"}, "a": {"a": "v2"}}),
        ("app", {"app": {"a": "v2", "b": "v2"}}),
        ("app --all", {"app": {"a": "v2", "b": "v2"}}),
        ("a", {"a": {"a": "v2"}}),
        ("--all base", {}),
    ],
)
def test_a_recipe_or_a_component_narrows_it(project, upstreams, words, moved):
    project.recipe(BASE, components={"a": tagged(upstreams), "b": tagged(upstreams)})
    project.recipe(BASE, "a", components={"a": tagged(upstreams)})
    matrix = {"components.a.tag": ["v1"]}
    project.recipe(BASE, "varied", components={"a": tagged(upstreams)}, matrix=matrix)
    done = project.run("bump", *words.split(), "--latest", "--json").expect(0)
    assert moves(done.json["recipes"]) == moved


@pytest.mark.parametrize(
    ("words", "said"),
    [
        ("", "name a recipe, or give --all"),
        ("--latest", "name a recipe, or give --all"),
        ("app", "name a component and its version"),
        ("--all", "Give --latest"),
        ("--all tool v2", "Give --latest"),
        ("--all tol --latest", "Did you mean 'tool'?"),
        ("--all --latest --recipes=.", "there are no recipes in"),
    ],
)
def test_a_mistake_changes_nothing(project, upstreams, words, said):
    project.recipe(BASE, components={"tool": tagged(upstreams)})
    before = project.files()
    project.run("bump", *words.split()).expect(2, said)
    assert project.files() == before


def pushed_to_a_server(project, tmp_path):
    """The server logs its push options, and refuses the branch of the component `refused`."""
    checkout, server = Repo(project.folder), Repo(tmp_path / "server.git")
    checkout.commit()
    checkout.git("remote", "add", "origin", server)
    server.git("config", "receive.advertisePushOptions", "true")
    hook = f"env | grep ^GIT_PUSH_OPTION_ >>{tmp_path}/options\n! grep bump/refused"
    project.write("../server.git/.git/hooks/pre-receive", f"#!/bin/sh\n{hook}\n").chmod(0o755)
    return checkout, server


def branches(server):
    listed = server.git("for-each-ref", "--format=%(refname:short) %(objectname)")
    return dict(line.split() for line in listed.splitlines())


def test_github_gets_a_pull_request_for_each_component_that_can_move(project, upstreams, tmp_path):
    recipe_with_a_pair_and_a_failure(project, upstreams)
    others = {"refused": tagged(upstreams), "mended": tagged(upstreams)}
    project.recipe(BASE, "other", components=others)
    project.run("init", "--ci=github").expect(0)
    checkout, server = pushed_to_a_server(project, tmp_path)
    checkout.git("push", "origin", "HEAD:refs/heads/bump/mended")  # This commit is somebody's own.
    runner = actions.Runner(project, '[[ $* != "pr list --head bump/tool "* ]] || echo 7')
    runner.run("bump", "bump", RECIPE="--all").expect(2, "set BUMP_TOKEN")
    runner.run("bump", "bump", RECIPE="--all", BUMP_TOKEN="t").expect(1, "old.patch", "declined")

    changed = {
        branch: checkout.git("diff", "--numstat", "HEAD", commit, "*.yaml").split()
        for branch, commit in branches(server).items()
    }
    assert changed == {
        "bump/anp+rccl": ["2", "2", "recipes/app.yaml"],
        "bump/tool": ["1", "1", "recipes/app.yaml"],
        "bump/mended": [],
    }
    assert re.findall(r"(?m)^pr (create|edit) (.*) --body ###", runner.asked) == [
        ("create", "--head bump/anp+rccl --title Bump anp and rccl"),
        ("edit", "7 --title Bump tool"),
    ]


def test_gitlabs_merge_request_is_updated_only_when_there_is_news(project, tmp_path):
    upstream = Repo(tmp_path / "any")
    upstream.commit(tag="v1")
    upstream.commit(tag="v2")
    project.recipe(BASE, components={"tool": tagged(tmp_path)})
    project.run("init", "--ci=gitlab").expect(0)
    runner = gitlab.Runner(project, CI_PROJECT_URL=str(tmp_path / "server"), BUMP_TOKEN="t")
    _, server = pushed_to_a_server(project, tmp_path)

    def run():
        runner.run("bump", {"bump": "app"}).expect(0)
        return branches(server)

    assert run() == run()
    upstream.commit(tag="v3")
    assert run().keys() == {"bump/tool"}
    assert "tag: v3" in server.git("show", "bump/tool:recipes/app.yaml")
    options = (tmp_path / "options").read_text()
    assert options.count("=merge_request.create\n") == options.count("title=Bump tool\n") == 2
    assert r"| `v1` | `v3` | upgrade |\n" in options


@given(st.lists(st.lists(st.sampled_from("abcdef"), min_size=1, max_size=2)))
def test_groups_are_merged_until_no_two_share_a_name(groups):
    merged = latest.merged(groups)
    assert sorted(name for group in merged for name in group) == sorted(set().union(*groups))
    assert all(any(set(group) <= set(joint) for joint in merged) for group in groups)
    assert len(merged) >= len(set().union(*groups)) - sum(len(group) - 1 for group in groups)
