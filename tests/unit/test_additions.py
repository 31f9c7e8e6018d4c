"""`KEY+` adds to an inherited list."""

import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st

from imagebuild.recipe.document import Origin
from imagebuild.recipe.loading import documents
from imagebuild.recipe.resolving.merge import merge_all, merge_component
from tests.support.project import component
from tests.support.sources import archive
from tests.unit.test_resolving import shown

ENTRY = """
    build: "true"
    options: {providers: [tcp], fast: false}
    build_apt: [gcc]
    checks: [{name: own, run: "true"}]
    cases:
      - {when: {lib.providers: verbs}, build_apt+: [libibverbs-dev]}
      - {when: {lib.fast: true}, build_apt+: [nasm]}
      - when: {lib.fast: true}
        checks+: [{name: fast, run: "true", when: {lib.providers: [tcp, verbs]}}]
"""


@pytest.fixture
def with_entry(project):
    project.write("recipes/components/lib/component.yaml", ENTRY)
    return project


WORDS = st.lists(st.sampled_from("xyz"), max_size=2)
LAYER = st.fixed_dictionaries({}, optional={"a": st.none() | WORDS, "a+": WORDS, "b": st.just("1")})


@given(st.lists(LAYER, min_size=1, max_size=4), st.booleans())
def test_a_list_is_the_last_one_stated_and_all_that_was_added_since(layers, sort_keys):
    expected = []
    for layer in layers:
        expected = [*(layer.get("a", expected) or []), *layer.get("a+", [])]
    texts = [yaml.safe_dump(dict(reversed(each.items())), sort_keys=sort_keys) for each in layers]
    values = [documents.parse(text, Origin()) for text in texts]
    for merged in (merge_all(values).plain(), merge_component(values).plain()):
        assert merged.get("a", []) == expected
        assert "a+" not in merged


def test_cases_parents_the_recipe_and_set_each_add_in_turn(with_entry):
    options = {"providers+": ["verbs"], "fast": True}
    with_entry.recipe(name="parent", components={"lib": {"build_apt+": "m4", "options": options}})
    with_entry.recipe(extends="parent", components={"lib": {"build_apt+": ["flex"]}})
    values = shown(with_entry, "app", "--set=lib.build_apt+=[bison]", "--set=apt+=jq")
    packages = ["gcc", "libibverbs-dev", "nasm", "m4", "flex", "bison"]
    assert values["lib.build_apt"]["value"] == packages
    assert [item["file"] for item in values["lib.build_apt"]["items"]][2:] == [
        "recipes/components/lib/component.yaml",
        "recipes/parent.yaml",
        "recipes/app.yaml",
        None,
    ]
    assert [check["name"] for check in values["lib.checks"]["value"]] == ["own", "fast"]
    assert values["apt"]["value"] == ["jq"]
    assert "lib.build_apt+: [flex]" in with_entry.run("show", "app").expect(0).out


def test_an_addition_to_a_list_that_nothing_states_adds_to_its_default(with_entry):
    with_entry.recipe(name="parent", components={"lib": {"options": {"providers": None}}})
    with_entry.recipe(
        extends="parent",
        publish={"tags+": ["latest"]},
        components={"lib": {"options": {"providers+": ["shm"]}}},
    )
    values = shown(with_entry, "app")
    assert values["publish.tags"]["value"] == ["{recipe}", "latest"]
    assert values["lib.options.providers"]["value"] == ["tcp", "shm"]


def test_each_path_is_relative_to_the_file_that_added_it(project):
    project.write("team/src/file", "")
    project.write("team/fix.patch", "theirs")
    project.write("recipes/fix.patch", "ours")
    parent = {
        "base": {"image": "b:1"},
        "components": {"x": component(path="src", patches="fix.patch")},
    }
    project.write("team/parent.yaml", yaml.safe_dump(parent))
    project.recipe(extends="../team/parent.yaml", components={"x": {"patches+": ["fix.patch"]}})
    project.run("render", "app").expect(0)
    assert project.read("dockerfiles/app/components/x/patches/001-fix.patch") == "theirs"
    assert project.read("dockerfiles/app/components/x/patches/002-fix.patch") == "ours"


def test_a_matrix_adds_to_an_axis_or_varies_an_addition(project):
    project.recipe(name="parent", apt=["jq"], matrix={"description": ["a"]})
    project.recipe(extends="parent", matrix={"description+": ["b"], "apt+": ["m4"]})
    assert shown(project, "app-b-m4")["apt"]["value"] == ["jq", "m4"]
    assert shown(project, "app-a-m4")["description"]["value"] == "a"


def test_bump_leaves_additions_as_they_are(project, web):
    web.add("lib-2.tar.gz", archive({"file": ""}))
    lib = component(version="1", url=f"{web.url}/lib-{{version}}.tar.gz", build_apt=["gcc"])
    project.recipe(f"example.invalid/base@sha256:{'a' * 64}", "parent", components={"lib": lib})
    text = "extends: parent\napt+: [jq]\ncomponents:\n  lib:\n    build_apt+: [m4]\n"
    project.write("recipes/app.yaml", text)
    project.run("bump", "app", "lib", "2").expect(0)
    assert project.read("recipes/app.yaml") == f"{text}    version: 2\n"


def test_a_label_may_still_end_in_a_plus(project):
    project.recipe(labels={"c++": "17"})
    assert shown(project, "app")["labels.c++"]["value"] == "17"


@pytest.mark.parametrize(
    ("keys", "said"),
    [
        ({"env+": {"A": "1"}}, "A mapping merges without the +"),
        ({"description+": "more"}, "description must be text"),
        ({"atp+": ["jq"]}, "Did you mean 'apt'?"),
        ({"components": {"lib": {"options": {"fast+": "true"}}}}, "cannot be a list"),
    ],
)
def test_only_a_list_can_be_added_to(with_entry, keys, said):
    with_entry.recipe(**keys)
    with_entry.run("lint").expect(2, said, "app.yaml:")


@pytest.mark.parametrize(
    ("keys", "said"),
    [
        ({"build_apt": ["m4"]}, ["drops gcc", "`build_apt+`"]),
        ({"checks": [{"name": "mine", "run": "true"}]}, ["replace", "`checks+`"]),
        ({"build_apt+": ["m4"], "checks+": [{"name": "mine", "run": "true"}]}, []),
        ({"build_apt": [], "build_apt+": ["m4"]}, []),
        ({"run_apt": ["jq"]}, []),
    ],
)
def test_replacing_a_list_of_the_catalogue_is_a_warning_unless_it_is_meant(with_entry, keys, said):
    with_entry.recipe(components={"lib": keys})
    result = with_entry.run("lint").expect(0, *said)
    assert ("warning" in result.err) == bool(said)


def test_the_schema_offers_an_addition_for_each_list(project):
    schema = project.run("schema").json
    keys = schema["definitions"]["ComponentSpec"]["properties"]
    assert {"args+", "checks+", "needs+", "patches+"} <= keys.keys()
    assert "version+" not in keys
    assert "apt+" in schema["properties"]
