"""Each `when` is understood or refused."""

import shutil

import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st

from imagebuild.checks import definitions
from imagebuild.recipe import conditions
from imagebuild.recipe.facts import facts_of_component, facts_of_platform
from imagebuild.recipe.loading import catalog
from imagebuild.recipe.loading.project import Project
from imagebuild.recipe.spec import ComponentSpec
from tests.support.project import component

# It has ROCm 7.1.0, gfx950, RCCL rocm-7.1.0, ANP v1.3.0, and rccl-tests at a commit.
PARENT = "v25.11-ainic"


def stack_of(project):
    return Project(project.folder / "recipes").load("app").stacks[0]


def gate(when):
    return [{"name": "gate", "run": "false", "when": when}]


def runs(project, when, **keys):
    project.recipe(extends=PARENT, checks=gate(when), **keys)
    return "gate" in [check.name for check in definitions.of_stack(stack_of(project))]


@pytest.mark.parametrize(
    ("subject", "true", "false"),
    [
        ("gpu_targets", "gfx942, gfx950", "gfx942, gfx90a"),
        ("gpu_targets", ["gfx942", "gfx950"], ["gfx942"]),
        ("gpu_targets", "gfx942;GFX950", "GFX942"),
        ("gpu_targets", "gfx950:xnack-", "gfx942:xnack-"),
        ("gpu_targets", "! gfx942", "!GFX950"),
        ("gpu_targets", "!=gfx942", "absent"),
        ("anp", "=>1.2", "=<1.2"),
        ("anp", "==1.3", "==1.2"),
        ("anp", "~=1.2", "~=1.2.0"),
        ("anp", "1.3+", "1.4+"),
        ("anp", "V1.3", "v1.30"),
        ("anp", ">=1.2 <1.4", ">=1.2, !=1.3"),
        ("anp", [">=1.2", "<1.4"], [">=1.0", "<1.3"]),
        ("anp", "!<1.3", "!>=1.3"),
        ("anp", "!from_base", "!built"),
        ("anp", "Built", "From-Base"),
        ("probe", "!present", ">=1.0"),
        ("rccl", "7.1", "7.10"),
        ("rccl", "7.x", "7.0.*"),
        ("base.rocm", "7.0, 7.1", "7.0 || 7.2"),
        ("base.rocm", "present", "unknown"),
        ("rccl-tests", "e1b8a3a", "e1b8a3b"),
        ("rccl-tests", ">=2.0 | unknown", "!<2.0 | unknown"),
        ("ucx.verbs", "yes", "Off"),
        ("ucx.verbs", "!no", "!True"),
        ("ainic.route", "Bundle, apt", "apt"),
        ("ainic.libionic", "", "present"),
        ("rccl-tests.nodes", ">=2", ">2"),
        ("rccl-tests.collectives", "all_reduce", "alltoall"),
    ],
)
def test_a_plain_meaning_is_understood(project, subject, true, false):
    assert runs(project, {subject: true})
    assert not runs(project, {subject: false})


@pytest.mark.parametrize(
    ("options", "when"),
    [
        ({"fabric": "Yes"}, {"rccl-tests.fabric": "on"}),
        ({"fabric": None}, {"rccl-tests.fabric": "false"}),
        ({"collectives": "all_gather, alltoall"}, {"rccl-tests.collectives": "all-gather"}),
    ],
)
def test_an_option_counts_by_its_value_and_not_its_spelling(project, options, when):
    assert runs(project, when, components={"rccl-tests": {"options": options}})


@pytest.mark.parametrize("place", ["checks", "rules", "unless", "cases"])
@pytest.mark.parametrize(
    ("when", "said"),
    [
        ({"gpu_targets": "gfx905"}, "Did you mean 'gfx9"),
        ({"gpu_targets": ">=gfx942"}, "cannot be '>=gfx942'"),
        ({"gpu_targets": ""}, "Say what must hold"),
        ({"gpu_targets": []}, "must be text"),
        ({"rccl": None}, "must be text"),
        ({"RCCL": "built"}, "Did you mean 'rccl'?"),
        ({"rccl": "7.0, =7.1"}, "a version or a range"),
        ({"rccl": "^7.1"}, "a version or a range"),
        ({"rccl": "7.0-7.2"}, "a version or a range"),
        ({"rccl": "built, >=7.1"}, "a version or a range"),
        ({"rccl": ">=7.2, <7.0"}, "No version meets"),
        ({"base.rocm": "built"}, "a version or a range"),
        ({"ucx.verbs": "ture"}, "Write true or false"),
        ({"ainic.route": "bundel"}, "Did you mean 'bundle'?"),
        ({"rccl-tests.gpus": "any"}, "It must match"),
        ({"rccl-tests": ">=2.0"}, "rccl-tests has no known version"),
        ({"base.rocm": ">=7.0"}, "base.rocm has no known version"),
        ({"openmpi.oshmen": "true"}, "Did you mean 'openmpi.oshmem'?"),
    ],
)
def test_what_is_not_understood_is_refused_wherever_it_stands(project, place, when, said):
    rule = {"name": "r", "reason": "No.", "remedy": "Mend it.", "level": "warning"}
    keys = {
        "checks": {"checks": gate(when)},
        "rules": {"rules": [rule | {"when": when}]},
        "unless": {"rules": [rule | {"when": {"a": "built"}, "unless": [when]}]},
        "cases": {"cases": [{"when": when, "minutes": 2}]},
    }
    components = {"a": component(**keys[place]), "openmpi": None}
    project.write(
        "recipes/app.yaml",
        yaml.safe_dump({"extends": PARENT, "base": {"rocm": None}, "components": components}),
    )
    project.run("lint").expect(2, said, "app.yaml:")


def test_a_missing_version_does_not_matter_where_the_rest_decides(project):
    assert not runs(project, {"rccl-tests": ">=2.0", "gpu_targets": "gfx942"})


def test_a_component_that_a_child_removed_is_absent(project):
    project.recipe(name="parent", components={"mine": component()}, checks=gate({"mine": "built"}))
    project.recipe(extends="parent", components={"mine": None})
    assert definitions.of_stack(stack_of(project)) == ()


def test_a_case_sees_the_whole_recipe(project):
    cases = [
        {"when": {"openmpi": "built", "gpu_targets": ["gfx950"]}, "env": {"A": "1"}},
        {"when": {"base.rocm": ">=7"}, "env": {"B": "1"}},
        {"when": {"ucx": "absent"}, "env": {"C": "1"}},
    ]
    project.recipe(extends=PARENT, components={"a": component(cases=cases)})
    assert stack_of(project).components["a"].env == {"A": "1", "B": "1"}


def test_the_shipped_entries_pass_as_a_projects_own(project):
    shutil.copytree(catalog.SHIPPED, project.folder / "recipes/components")
    project.recipe(extends=PARENT)
    assert project.run("lint").expect(0).out == "app: ok\n"


def test_the_shared_rules_have_no_mistake(project):
    facts = facts_of_platform("7.1.0", ["gfx950"])
    for rule in Project(project.folder).catalog.rules:
        assert not list(conditions.mistakes(rule.when, facts, ()))


NUMBERS = st.tuples(*[st.integers(0, 3)] * 3)
ORDERS = {"<": {-1}, "<=": {-1, 0}, "=<": {-1, 0}, "=": {0}, "==": {0}, "!=": {-1, 1}}
ORDERS |= {">": {1}, ">=": {0, 1}, "=>": {0, 1}}


def dotted(numbers):
    return ".".join(map(str, numbers))


def facts_with(version):
    return facts_of_component("a", ComponentSpec(version=version))


@given(NUMBERS, NUMBERS, st.sampled_from(sorted(ORDERS)), st.sampled_from(["", " ", "v", " V"]))
def test_a_bound_means_the_same_in_every_spelling(have, limit, sign, lead):
    when = {"a": sign + lead + dotted(limit).removesuffix(".0")}
    order = (have > limit) - (have < limit)
    assert not list(conditions.mistakes(when, facts_with(dotted(have)), ["a"]))
    assert conditions.hold(when, facts_with(dotted(have))) == (order in ORDERS[sign])


PIECES = st.sampled_from([*ORDERS, "~=", "^", "!", "|", ",", " ", "v", "1.2", "2.0", ".*", "Built"])
NEAR_EACH_BOUND = ["0.1", "1.2", "1.2.1", "1.3", "2.0", "2.0.1", "999"]


@given(st.lists(PIECES, max_size=4).map("".join))
def test_any_condition_is_refused_or_holds_for_some_recipe(wanted):
    when = {"a": wanted}
    is_refused = any(conditions.mistakes(when, facts_with("5.5"), ["a"]))
    # A word that is no version can still be the name of a tag.
    releases = [*NEAR_EACH_BOUND, *filter(None, [wanted.strip(" ,|!=<>~^")])]
    recipes = [{}, *(facts_of_component("a", ComponentSpec(tag=tag)) for tag in releases)]
    assert is_refused or any(conditions.hold(when, facts) for facts in recipes)
