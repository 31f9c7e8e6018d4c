"""Choosing, pinning and fetching Python packages, on an index on loopback."""

import json
import os
from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st
from packaging.markers import default_environment

from imagebuild.errors import SourceError
from imagebuild.fetching.fetcher import Fetcher
from imagebuild.pins import locks
from imagebuild.recipe import pip
from imagebuild.recipe.document import Origin
from imagebuild.recipe.loading.files import Disk, Edited
from imagebuild.recipe.loading.project import Project
from imagebuild.recipe.pip import PinnedPackage, PipGroup
from tests.support.project import component
from tests.support.sources import archive
from tests.support.wheels import Index, wheel

BASE = f"example.invalid/base@sha256:{'a' * 64}"
IN_THE_BASE = [
    {"name": "Torch", "version": "2.8.0+rocm7", "requires": ["gone", "plot; extra == 'plots'"]},
    {"name": "numpy", "version": "1.26.0", "requires": []},
]
SURVEY = {
    "tags": ["cp312-cp312-manylinux_2_28_x86_64", "py3-none-any"],
    "markers": {**default_environment(), "python_version": "3.12", "python_full_version": "3.12.3"},
    "packages": IN_THE_BASE,
}


@pytest.fixture
def index(web, monkeypatch):
    for name in [name for name in os.environ if name.startswith("PIP_")]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("PIP_CONFIG_FILE", os.devnull)
    made = Index(web)
    monkeypatch.setenv("PIP_INDEX_URL", made.url)
    return made


@pytest.fixture
def store(tmp_path):
    return Fetcher(tmp_path / "home", [], lambda event: None)


def group(*requirements, index=None):
    return PipGroup(None, requirements, BASE, "linux/amd64", index, (), Origin())


def pinned(store, *requirements, preferred=()):
    return store.pin_pip(group(*requirements), json.dumps(SURVEY), preferred)


def test_dependencies_are_added_and_the_bases_packages_stay(index, store):
    index.add_wheel("torch", "2.9.0")
    index.add_wheel("app", "3", "torch>=2.9")
    index.add_wheel("app", "2", "torch>=2.8", "lib[fast]", "old; python_version < '3.12'")
    index.add_wheel("lib", "1", "speed; extra == 'fast'", "docs; extra == 'docs'")
    index.add_wheel("speed", "1")
    index.add_wheel("plot", "1")
    pin = pinned(store, "app", "torch[plots]")
    assert pip.summary(pin) == "app==2 lib==1 plot==1 speed==1"
    assert {"torch==2.8.0+rocm7 from-base", "python==3.12 from-base"} < set(pin.splitlines())
    assert index.web.count("torch") == 0


@pytest.mark.parametrize(
    ("requirements", "said"),
    [
        (["app"], "the base has torch 2.8.0+rocm7, which does not fit"),
        (["app", "torch"], "the base has torch 2.8.0+rocm7, which does not fit"),
        (["torch>=2.9"], "the public torch 2.9.0 would replace the base's 2.8.0+rocm7"),
        (["absent"], "no version of absent fits, for Python 3.12"),
        (["indirect"], "a package needs torchx from a URL"),
    ],
)
def test_what_cannot_be_met_is_refused(index, store, requirements, said):
    index.add_wheel("torch", "2.9.0")
    index.add_wheel("app", "1", "torch>=2.9")
    index.add_wheel("indirect", "1", f"torchx @ {index.add_wheel('torchx', '1')}")
    with pytest.raises(SourceError) as refusal:
        pinned(store, *requirements)
    assert said in str(refusal.value)


def test_only_the_recipe_itself_replaces_a_package_of_the_base(index, store):
    index.add_wheel("torch", "2.9.0")
    index.add_wheel("numpy", "2.0")
    packages = pip.files_in(pinned(store, "numpy>=2", "torch===2.9.0"))
    assert [(each.name, each.replaces_base) for each in packages] == [
        ("numpy", True),
        ("torch", True),
    ]


def test_the_newest_file_that_suits_the_bases_python_is_chosen(index, store):
    index.add_wheel("lib", "1")
    index.add_wheel("lib", "2")
    index.add_wheel("lib", "2", tag="cp312-cp312-manylinux_2_28_x86_64")
    index.add_wheel("lib", "3", tag="cp313-cp313-manylinux_2_28_x86_64")
    index.add_wheel("lib", "4", headers="Requires-Python: >=3.13\n")
    index.add(*wheel("lib", "5"), "data-yanked")
    index.add_wheel("lib", "6rc1")
    assert "lib-2-cp312" in pinned(store, "lib")
    assert pip.summary(pinned(store, "lib==5")) == "lib==5"
    assert pip.summary(pinned(store, "lib", preferred={"lib-1-py3-none-any.whl"})) == "lib==1"


def test_a_source_archive_brings_what_builds_it(index, store):
    files = {
        "PKG-INFO": "Name: old\nVersion: 1\n",
        "old.egg-info/requires.txt": "lib\n\n[docs]\nsphinx\n",
        "pyproject.toml": "[build-system]\nrequires = ['backend']\n",
    }
    index.add("old-1.tar.gz", archive(files))
    index.add_wheel("lib", "1")
    index.add_wheel("backend", "1")
    assert pip.summary(pinned(store, "old")) == "backend==1 lib==1 old==1"


def test_a_pinned_file_comes_from_any_mirror_and_is_verified(index, store, tmp_path, monkeypatch):
    file, content = wheel("lib", "1")
    pin = pinned(store, f"lib @ {index.web.add(file, content)}")
    mirror = tmp_path / "mirror"
    mirror.mkdir()
    monkeypatch.setenv("PIP_FIND_LINKS", str(mirror))
    fresh = replace(store, home=tmp_path / "fresh")
    with pytest.raises(SourceError, match="cannot find the pinned file"):
        fresh.fetch_pip(group("lib"), pin)
    (mirror / file).write_bytes(content + b"changed")
    with pytest.raises(SourceError, match="and should have"):
        fresh.fetch_pip(group("lib"), pin)
    (mirror / file).write_bytes(content)
    fresh.fetch_pip(group("lib"), pin)
    (mirror / file).unlink()
    assert replace(fresh, offline=True).fetch_pip(group("lib"), pin)[file].read_bytes() == content


def test_the_index_and_its_password_come_from_pips_configuration(
    index, store, tmp_path, monkeypatch
):
    index.add_wheel("lib", "1")
    index.web.password = "user:hidden"
    settings = tmp_path / "pip.conf"
    monkeypatch.setenv("PIP_CONFIG_FILE", str(settings))
    monkeypatch.delenv("PIP_INDEX_URL")
    settings.write_text(f"[global]\nindex-url = {index.url.replace('//', '//user:wrong@')}\n")
    with pytest.raises(SourceError, match="HTTP 401") as refusal:
        pinned(store, "lib")
    assert "wrong" not in str(refusal.value)
    named = group("lib", index=index.url.replace("//", "//user:hidden@"))
    assert "hidden" not in named.request.subject
    assert "lib==1" in store.pin_pip(named, json.dumps(SURVEY), ())
    settings.write_text(settings.read_text().replace("wrong", "hidden"))
    assert "lib==1" in pinned(store, "lib")


NAMES = st.from_regex(r"[a-z][a-z0-9-]{0,5}", fullmatch=True)
VERSIONS = st.sampled_from(["1", "1.10", "2!1.0rc1", "2.8.0+ROCm.7"])
PACKAGES = st.builds(PinnedPackage, NAMES, VERSIONS) | st.builds(
    PinnedPackage,
    NAMES,
    VERSIONS,
    st.just("A_b-1+x-py3-none-any.whl"),
    st.just("f" * 64),
    st.booleans(),
)
REQUIREMENTS = st.sampled_from(["a", "b[c]>=1,<2", 'd; python_version < "3.12"', "e" * 1000])


@given(st.lists(REQUIREMENTS, min_size=1, max_size=3), st.lists(PACKAGES, min_size=1, max_size=3))
def test_a_lock_gives_back_the_pin_that_was_written(requirements, packages):
    lock = {group(*requirements).request: pip.as_pin(packages)}
    path = Origin().path_to("app.lock")
    [pin] = lock.values()
    assert locks.parse(Edited(Disk(), {path: locks.render(lock)}), path) == lock
    assert set(pip.from_pin(pin)) == set(packages)


def write(project, **keys):
    components = {
        "low": component(pip=["runtime"], build_pip=["tool"]),
        "top": component(needs=["low"]),
        "apart": component(),
        "theirs": {"from_base": "/theirs", "pip": ["unused"]},
    }
    project.recipe(BASE, **{"pip": ["extra >= 1"], "components": components, **keys})
    return Project(project.folder / "recipes").load("app").stacks[0]


def lock(project, stack, **versions):
    def package(requirement):
        name = requirement.split(">")[0]
        return PinnedPackage(name, versions.get(name, "1"), f"{name}.whl", "f" * 64)

    groups = stack.pip_groups.values()
    pins = {each.request: pip.as_pin(map(package, each.requirements)) for each in groups}
    project.write(f"recipes/{stack.recipe}.lock", locks.render(pins))


def test_a_needs_packages_reach_its_dependants_but_its_build_packages_do_not(project):
    assert {name: each.requirements for name, each in write(project).pip_groups.items()} == {
        None: ("extra>=1", "runtime"),
        "low": ("runtime", "tool"),
        "top": ("runtime",),
    }


def test_stages_with_other_python_packages_from_apt_do_not_share_a_pin(project):
    components = {"a": component(pip=["lib"], build_apt=["gcc", "python3-numpy"])}
    subjects = [key.subject for key in write(project, pip=[], components=components).requests]
    assert subjects == [f"lib on {BASE}", f"lib on {BASE} with python3-numpy"]


def test_a_moved_pin_rebuilds_only_the_steps_that_install_it(project):
    stack = write(project)
    lock(project, stack)
    project.write("recipes/next.yaml", "extends: app")
    lock(project, replace(stack, recipe="next"), extra="2")
    [diff] = project.run("diff", "app", "next", "--json").expect(0).json["diffs"]
    assert [each["field"] for each in diff["changes"]] == ["pip.extra"]
    reasons = {each["name"]: each["reason"] for each in diff["rebuilds"]}
    assert reasons.keys() == {"image.pip", "image"}
    assert reasons["image.pip"] == "pip packages changed"
    assert (
        project.run("show", "next", "--json").recipe["pins"]["image.pip"] == "extra==2 runtime==1"
    )


def test_unpinned_packages_are_refused_only_where_a_lock_is_required(project):
    write(project, pip_index="http://user:hidden@127.0.0.1:9/simple")
    project.run("render", "app").expect(0)
    assert project.read("dockerfiles/app/pip/image.pip/requirements.txt") == "extra>=1\nruntime\n"
    rendered = [content for path, content in project.files().items() if "dockerfiles" in path]
    assert b"hidden" not in b"".join(rendered)
    project.run("plan", "app", "--locked").expect(3, "no pin for extra>=1, runtime on")
    project.run("lock", "app", "--check").expect(1, "no pin for runtime, tool on")


@pytest.mark.parametrize(
    ("typed", "said"),
    [
        ("[numpy>=1,<2]", "in quotes if it has a comma"),
        ("['-r requirements.txt']", "is not a pip requirement"),
        ("['a @ git+https://example.invalid/a']", "make it a component"),
        ("['a @ file:///a-1-py3-none-any.whl']", "HTTP or HTTPS URL of a wheel"),
    ],
)
def test_what_is_no_requirement_is_refused(project, typed, said):
    project.write("recipes/app.yaml", f"base: {{image: b}}\npip: {typed}")
    project.run("lint").expect(2, said, "app.yaml:2")
