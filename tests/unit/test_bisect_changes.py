"""What `bisect` finds to differ between two recipes, and the mixes that it makes of them."""

from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path

import pytest

from imagebuild.bisecting import changes
from imagebuild.bisecting.criteria import Criterion
from imagebuild.bisecting.journal import Journal
from imagebuild.bisecting.mixing import Mix
from imagebuild.errors import RecipeError
from imagebuild.pin_types import PinKey
from imagebuild.pins import locks
from imagebuild.pins.pip import PipResolver
from imagebuild.pins.resolver import PinResolver
from imagebuild.pipeline import loading, wiring
from imagebuild.pipeline.bisect_ends import EndLoader
from imagebuild.recipe.resolving.resolve import Overrides
from imagebuild.results.bisection import Reading
from imagebuild.sources import history
from imagebuild.sources.git_ref import GitRef
from imagebuild.steps import keys
from tests.support.project import component
from tests.support.python_api import inside
from tests.support.sources import Repo, patch

BASE = f"example.invalid/base@sha256:{'1' * 64}"
NEW_BASE = f"example.invalid/base@sha256:{'2' * 64}"


@pytest.fixture
def ends(project):
    """A function that loads two ends. Every pin must be stated, locked or of a local repository."""
    with inside(project), ExitStack() as checkouts:

        def load(good="good", bad="bad"):
            resolver = PinResolver(wiring.services(print))
            opened = loading.open_project(print, Path("recipes"))
            loader = EndLoader(opened, Overrides(), resolver, checkouts, for_cache=True)
            return loader.load(good), loader.load(bad)

        yield load


def resolved(mix):
    return mix.stack, mix.pins(PipResolver(wiring.services(print), offline=True))


def differences(good, bad):
    """Return the changes, having checked that none makes GOOD's image and all make BAD's."""

    def key(stack, pins):
        return keys.keyed_steps(replace(stack, name="", description=None), pins)[-1].key

    found = changes.between(good, bad)
    assert key(*resolved(Mix(good, bad, []))) == key(good.stack, good.pins)
    assert key(*resolved(Mix(good, bad, found))) == key(bad.stack, bad.pins)
    return [(each.component, each.field, each.good, each.bad) for each in found]


def stack_with(good, bad, *values):
    taken = [each for each in changes.between(good, bad) if (each.bad or each.good) in values]
    return Mix(good, bad, taken).stack


def archive(version, **more):
    return {"version": version, "sha256": version[-1] * 64, **more}


def test_each_kind_of_difference_is_a_change_of_its_own(project, ends):
    project.write("recipes/one.patch", patch("a", "0", "1"))
    shared = {"ucx": archive("1.15.0", args=["--a", "--b"]), "gone": component()}
    project.recipe(BASE, "good", apt=["jq"], env={"A": "1", "B": "1"}, components=shared)
    project.recipe(
        name="bad",
        extends="good",
        description="no change",
        gpu_targets=["gfx942"],
        env={"A": "2", "B": None},
        image={"workdir": "/w"},
        components={
            "ucx": archive("1.18.1", args=["--b", "--c"], patches=["one.patch"]),
            "gone": None,
            "new": component(needs=["ucx"]),
        },
        **{"apt+": ["bc", "ed"]},
    )
    project.write(
        "recipes/bad.yaml", project.read("recipes/bad.yaml") + f"base: {{image: {NEW_BASE}}}"
    )
    good, bad = ends()
    assert differences(good, bad) == [
        ("base", "image", BASE, NEW_BASE),
        ("recipe", "gpu_targets", None, "gfx942"),
        ("ucx", "source", "1.15.0", "1.18.1"),
        ("ucx", "args", "--a", None),
        ("ucx", "args", None, "--c"),
        ("ucx", "patches", None, "one.patch"),
        ("new", "component", None, "present"),
        ("gone", "component", "present", None),
        ("recipe", "apt", None, "bc"),
        ("recipe", "apt", None, "ed"),
        ("recipe", "env.A", "1", "2"),
        ("recipe", "env.B", "1", None),
        ("recipe", "image.workdir", None, "/w"),
    ]
    mixed = stack_with(good, bad, "ed", "--c", "1.18.1")
    ucx = mixed.components["ucx"]
    assert (mixed.apt, mixed.env) == (("jq", "ed"), {"A": "1", "B": "1"})
    assert (ucx.version, ucx.spec.args, ucx.patches) == ("1.18.1", ("--a", "--b", "--c"), ())
    assert set(mixed.components) == {"ucx", "gone"}


def test_a_list_in_another_order_is_one_change(project, ends):
    project.recipe(BASE, "good", components={"ucx": archive("1.15.0", args=["-a", "-b"])})
    project.recipe(BASE, "bad", components={"ucx": archive("1.15.0", args=["-b", "-a"])})
    assert differences(*ends()) == [("ucx", "args", '["-a", "-b"]', '["-b", "-a"]')]


def test_what_the_catalogue_derives_follows_the_version_and_its_rules_hold(project, ends):
    project.write(
        "recipes/components/lib/component.yaml",
        """
        build: touch "$PREFIX/file"
        env: {MODE: old, UNWANTED: "1"}
        cases: [{when: {lib: ">=2"}, env: {MODE: new}}]
        rules: [{name: pair, when: {lib: "<2", app: ">=2"}, reason: No., remedy: Upgrade.}]
        """,
    )
    for name, version in (("good", "1"), ("bad", "2")):
        lib = {"version": version, "env": {"UNWANTED": None}}
        project.recipe(
            BASE, name, components={"lib": lib, "app": component(version=f"{version}.0")}
        )
    good, bad = ends()
    assert differences(good, bad) == [("app", "source", "1.0", "2.0"), ("lib", "source", "1", "2")]
    assert stack_with(good, bad, "2").components["lib"].env == {"MODE": "new"}
    with pytest.raises(RecipeError, match=r"\[pair\]"):
        stack_with(good, bad, "2.0")


def test_a_revision_differs_in_its_lock_its_files_and_its_catalogue(project, ends, tmp_path):
    upstream = Repo(tmp_path / "upstream")
    first = upstream.commit()
    own = Repo(project.folder)
    lib = {"git": "../../upstream", "branch": "main", "patches": ["fix.patch"]}
    project.recipe(BASE, components={"lib": lib, "local": component(path="src")})

    def write(text):
        project.write("recipes/components/lib/component.yaml", "description: A library")
        project.write("recipes/components/lib/build.sh", f"echo {text}")
        project.write("recipes/fix.patch", patch("a", "0", text))
        project.write("recipes/src/file", text)
        project.run("lock", "app", "--update").expect(0)

    write("old")
    own.commit()
    second = upstream.commit()
    write("new")
    good, bad = ends("app@HEAD", "app")
    assert differences(good, bad) == [
        ("lib", "source", first, second),
        ("lib", "patches", "fix.patch", "fix.patch"),
        ("lib", "catalogue entry", "app@HEAD", "app"),
        ("local", "source", good.pins.sources["local"], bad.pins.sources["local"]),
    ]
    mixed = stack_with(good, bad, "fix.patch").components["lib"]
    assert (mixed.build, b"+new" in mixed.patches[0].content) == ("echo old", True)
    assert mixed.source.local.resolve() == upstream.folder


def test_locks_differ_in_python_packages_and_apt_keys(project, ends):
    key = "https://example.invalid/key.asc"
    sources = {"extra": {"url": "https://example.invalid/apt", "key": key}}
    for name, version in (("good", "1"), ("bad", "2")):
        project.recipe(BASE, name, pip=["six"], apt_sources=sources, apt=["jq"])
        pin = f"six=={version} six-{version}-py3-none-any.whl sha256:{version * 64}"
        lock = {PinKey("pip", f"six on {BASE}"): pin, PinKey("keys", key): version * 64}
        project.write(f"recipes/{name}.lock", locks.render(lock))
    assert differences(*ends()) == [
        ("recipe", "apt_sources.extra", "1" * 64, "2" * 64),
        ("recipe", "pip versions", "six==1", "six==2"),
    ]


def test_a_commit_keeps_the_version_of_its_tag_for_the_rules(project, ends, tmp_path):
    upstream = Repo(tmp_path / "upstream")
    upstream.commit(tag="v1.0")
    forbidden, allowed = upstream.commit({"a": "1"}), upstream.commit({"a": "2"})
    upstream.commit(tag="v2.0")
    rule = {"name": "known", "when": {"lib": forbidden}, "reason": "No.", "remedy": "Move on."}
    lib = component(
        git=str(upstream), rules=[rule], cases=[{"when": {"lib": ">=2"}, "stable": True}]
    )
    project.recipe(BASE, "good", components={"lib": lib | {"tag": "v1.0"}})
    project.recipe(BASE, "bad", components={"lib": lib | {"tag": "v2.0"}})
    good, bad = ends()

    def at(commit):
        source = GitRef(str(upstream), "commit", commit)
        return resolved(Mix(good, bad, changes.between(good, bad), ("lib", source)))

    stack, pins = at(allowed)
    assert (pins.sources["lib"], stack.components["lib"].spec.stable) == (allowed, True)
    with pytest.raises(RecipeError, match=r"\[known\]"):
        at(forbidden)


def test_a_check_of_one_end_runs_on_the_other_with_that_ones_paths(project, ends):
    checks = [{"name": "works", "run": "true"}]
    project.recipe(BASE, "good", components={"lib": component(prefix="/opt/old")})
    project.recipe(BASE, "bad", components=dict.fromkeys(("lib", "new"), component(checks=checks)))
    good, bad = ends()
    assert Criterion(bad.stack, "lib: works").for_stack(good.stack).job.env["PREFIX"] == "/opt/old"
    assert Criterion(bad.stack, "new: works").for_stack(good.stack) is None


def test_a_history_passes_over_commits_that_leave_the_checkout_alone(tmp_path):
    upstream = Repo(tmp_path / "upstream")
    upstream.git("config", "uploadpack.allowFilter", "true")
    start = upstream.commit({"projects/lib/a": "0"})
    names = ("projects/lib/a", "docs/a", "VERSION", "projects/other/a", "projects/common", "docs/b")
    inside_it, elsewhere, at_the_top, _, above, last = (upstream.commit({n: "1"}) for n in names)
    fork = Repo(tmp_path / "fork")
    fork.git("fetch", upstream, start)
    fork.git("checkout", start)
    forked = fork.commit({"projects/lib/b": "1"})
    good, bad = (GitRef(f"file://{r}", "commit", c) for r, c in ((fork, forked), (upstream, last)))
    found = history.between(good, bad, "projects/lib", tmp_path / "scratch")
    assert found.gained == {inside_it: [start], at_the_top: [inside_it], above: [at_the_top]}
    assert found.lost == {forked: [start]}
    assert found.commits[at_the_top] == history.Commit(elsewhere, "change")


def test_damaged_saved_results_are_a_warning(tmp_path):
    events = []
    path = tmp_path / "journal"
    Journal.open(path, events.append).add("key", Reading("bad", "slow", [1.5]))
    assert Journal.open(path, events.append).readings == {"key": Reading("bad", "slow", [1.5])}
    path.write_bytes(path.read_bytes()[:-5])
    assert Journal.open(path, events.append).readings == {}
    assert ["damaged" in event.problem.message for event in events] == [True]


@pytest.mark.parametrize(
    ("words", "code", "message"),
    [
        ("good good", 2, "build the same image"),
        ("good bad --check wroks", 2, "Did you mean 'works'?"),
        ("good bad --min-busbw 100", 2, "no check measures bandwidth"),
        ("good bad --min-busbw nan", 2, "above 0"),
        ("good bad", 5, "this host must skip 'works'"),
        ("good many", 2, "Name one: many-1, many-2"),
        ("good@nowhere bad", 2, "cannot read the revision"),
    ],
)
def test_a_hopeless_search_is_refused_before_any_build(project, words, code, message):
    project.recipe(BASE, "good", checks=[{"name": "works", "tier": "gpu", "run": "true"}])
    project.recipe(name="bad", extends="good", env={"A": "1"})
    project.recipe(name="many", extends="good", matrix={"env.A": ["1", "2"]})
    refused = project.run("bisect", *words.split(), "--json").expect(code, message)
    assert refused.json.get("trials", []) == []


def test_a_mix_knows_that_a_file_of_either_end_is_private(project, ends):
    project.write(".gitignore", "*.deb\n")
    for name, file in (("good", "notes.txt"), ("bad", "vendor.deb")):
        project.write(f"recipes/{file}", name)
        components = {"lib": component(files=[file]), "own": component(files=["notes.txt"])}
        project.recipe(BASE, name=name, components=components)
    mixed = Mix(*ends(), taken=()).stack.components
    assert (mixed["lib"].is_private, mixed["own"].is_private) == (True, False)


def test_a_mix_is_private_if_only_its_own_combination_is(project, ends):
    secret = {"secrets": ["TOKEN"]}
    for name, keys_of_lib in (("good", {}), ("bad", secret | {"public": "true"})):
        project.recipe(BASE, name=name, components={"lib": component(**keys_of_lib)})
    good, bad = ends()
    assert not any(end.stack.components["lib"].is_private for end in (good, bad))
    assert stack_with(good, bad, "TOKEN").components["lib"].is_private


def test_git_is_asked_about_private_files_only_for_a_cache(project, monkeypatch):
    project.write("recipes/notes.txt", "notes")
    project.recipe(BASE, "good", components={"lib": component(files=["notes.txt"])})
    monkeypatch.setattr("imagebuild.sources.git.addable", lambda *_: pytest.fail("git was asked"))
    project.run("bisect", "good", "good").expect(2, "build the same image")


def test_apt_versions_are_one_change_unless_they_follow_the_base(project, ends):
    def pinned(end, **packages):
        return replace(end, pins=replace(end.pins, packages={"same": "1", **packages}))

    project.recipe(BASE, "good", apt=["tool"])
    project.recipe(name="bad", extends="good", env={"A": "1"})
    project.recipe(NEW_BASE, "rebased", apt=["tool", "more"])
    good, bad = ends()
    good = pinned(good, tool="1")
    assert differences(good, pinned(bad, tool="2")) == [
        ("recipe", "apt versions", "tool=1", "tool=2"),
        ("recipe", "env.A", None, "1"),
    ]
    rebased = pinned(ends(bad="rebased")[1], tool="2", more="1")
    assert [field for _, field, *_ in differences(good, rebased)] == ["image", "apt"]
    only_the_base = Mix(good, rebased, changes.between(good, rebased)[:1])
    assert resolved(only_the_base)[1].packages == {}
