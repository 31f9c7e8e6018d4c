"""A name that can match nothing is refused, and one that is only unused is not."""

import pytest

from imagebuild.checks import definitions
from imagebuild.checks.rccl_tests.verdict import Requirements
from imagebuild.recipe.loading.project import Project
from tests.support.project import component

PARENT = "v25.11-ainic"


def with_options(**options):
    return {"components": {"rccl-tests": {"options": options}}}


def with_component(**keys):
    return {"components": {"a": component(**keys)}}


@pytest.mark.parametrize(
    ("keys", "said"),
    [
        (with_options(min_busbw=["gfx905=300"]), "Did you mean 'gfx9"),
        (with_options(min_busbw=["GFX950=300"]), "Did you mean 'gfx950'?"),
        (with_options(min_busbw=["gfx950:xnack-=300"]), "Did you mean 'gfx950'?"),
        (with_options(min_busbw=["allreduce/gfx950=300"]), "Did you mean 'all-reduce'?"),
        (with_options(min_busbw=["All-Reduce/gfx950=300"]), "Did you mean 'all-reduce'?"),
        (with_options(min_busbw=["alltoall/gfx950=300"]), "Add it to `collectives`"),
        (with_options(min_busbw=["gfx950=300", "gfx950=3"]), "two floors for gfx950"),
        (with_options(min_busbw=["300"]), "cannot be '300'"),
        (with_options(fabric=True, fabric_min_busbw=["gfx905=30"]), "Did you mean 'gfx9"),
        (with_options(fabric_min_busbw=["gfx950=30"]), "while `fabric` is off"),
        (with_options(network="IB"), "while `fabric` is off"),
        (with_options(fabrik=None), "Did you mean 'fabric'?"),
        ({"allow": ["unknown-targt"]}, "Did you mean 'unknown-target'?"),
        (with_component(optional_needs=["opnmpi"]), "Did you mean 'openmpi'?"),
        (with_component(needs=["uxc"]), "Did you mean 'ucx'?"),
        ({"components": {"ucx": {"choices": {"verb": ["a"]}}}}, "Did you mean 'verbs'?"),
        ({"components": {"ucx": {"formats": {"verb": "a"}}}}, "Did you mean 'verbs'?"),
        (with_component(cases=[{"when": {"a": "absent"}, "neds": []}]), "Did you mean 'needs'?"),
        (with_component(cases=[{"when": {"a": "absent"}, "options": {"x": 1}}]), "no option 'x'"),
        (with_component(cases=[{"when": "a"}]), "must be a mapping"),
        ({"matrix": {"ucx.verison": ["1", "2"]}}, "Did you mean 'version'?"),
        ({"matrix": {"extends": ["a", "b"]}}, "cannot vary extends"),
        ({"matrix": {"ucx": ["1.1"], "ucx.version": ["1.2"]}}, "which are one value"),
        ({"components": {"apn": None}}, "Did you mean 'anp'?"),
        ({"components": {"anp": {"prefx": None}}}, "Did you mean 'prefix'?"),
        ({"env": {"ROCM_PAHT": None}}, "Did you mean 'ROCM_PATH'?"),
        (with_component(version="1", url="https://a.invalid/{verison}"), "Did you mean 'version'?"),
        (with_component(env={"A": "{prefx}/lib"}), "Did you mean 'prefix'?"),
        (with_component(env={"A": "{version}"}), "no version to fill"),
        ({"checks": [{"name": "{each}", "run": "true"}]}, "has no `each`"),
        ({"publish": {"tags": ["{recipie}"]}}, "Did you mean 'recipe'?"),
    ],
)
def test_a_name_that_matches_nothing_is_refused(project, keys, said):
    project.recipe(extends=PARENT, **keys)
    for command in ("lint", "render"):
        project.run(command, "app").expect(2, said, "app.yaml:")


@pytest.mark.parametrize(
    "keys",
    [
        with_options(min_busbw=["gfx942=1", "gfx950=300"]),
        with_options(fabric=True, fabric_min_busbw=["gfx950=30"], network="IB"),
        {"gpu_targets": ["gfx1300"], "allow": ["unknown-target"]}
        | with_options(min_busbw=["gfx1300=1"]),
        {"allow": ["anp-untried-pair"], "components": {"anp": None}},
        with_component(optional_needs=["probe"], env={"FORMAT": "{rank} ${prefix}"}),
        {"components": {"anp": {"env": {"NCCL_NET_PLUGIN": None}}}},
    ],
)
def test_a_name_that_is_only_unused_passes_without_a_word(project, keys):
    project.recipe(extends=PARENT, **keys)
    assert project.run("lint").expect(0).err == ""


@pytest.mark.parametrize(
    ("keys", "said"),
    [
        (with_options(min_busbw=["gfx942=300"]), "no floor for gfx950"),
        (with_component(optional_needs=["telemetry"]), "optional need telemetry"),
        (with_component(optional_needs=["openmpi5"]), "Did you mean 'openmpi'?"),
        (with_component(env={"FORMAT": "{series}-{prefixes}"}), "nothing fills {series}"),
        ({"env": {"OTHER": None}}, "none to remove"),
        ({"labels": {"v": "{version}"}}, "stays as typed"),
        (
            {"components": {"rccl-tests": {"checks": [], "options": {"min_busbw": "gfx950=1"}}}},
            "no check of its tier",
        ),
    ],
)
def test_a_doubtful_name_is_a_warning(project, keys, said):
    project.recipe(extends=PARENT, **keys)
    project.run("lint").expect(0, "warning:", said)


@pytest.mark.parametrize(
    ("option", "value", "said"),
    [("fabric", "false", "`fabric` is off"), ("collectives", "all-reduce", "no check runs")],
)
def test_a_floor_may_go_unused_in_a_child_a_variant_or_one_run(project, option, value, said):
    floors = with_options(
        fabric=True, collectives=["alltoall"], fabric_min_busbw=["alltoall/gfx950=30"]
    )
    path = f"rccl-tests.options.{option}"
    project.recipe(name="parent", extends=PARENT, **floors)
    project.recipe(name="child", extends="parent", **with_options(**{option: value}))
    project.recipe(name="varied", extends=PARENT, matrix={path: [value]}, **floors)
    for arguments in (["child"], ["varied"], ["parent", f"--set={path}={value}"]):
        project.run("lint", *arguments).expect(0, "warning:", said)


@pytest.mark.parametrize("floor", ["gfx950=300", "all_reduce/gfx950=300", "all-reduce/gfx950=300"])
def test_a_floor_that_is_accepted_reaches_the_judge(project, floor):
    options = with_options(collectives=["all_reduce"], min_busbw=[floor])
    project.recipe(extends=PARENT, gpu_targets=["GFX950:xnack-"], **options)
    [stack] = Project(project.folder / "recipes").load("app").stacks
    [check] = (each for each in definitions.of_stack(stack) if each.tier == "gpu")
    assert Requirements.of_check(check.job.env, fabric=False).min_busbw == 300


def test_floors_are_found_by_the_judge_and_not_by_the_components_name(project):
    entry = """
        build: "true"
        options: {min_busbw: []}
        checks: [{name: speed, tier: gpu, run: bench, judge: rccl-tests}]
    """
    project.write("recipes/components/bench/component.yaml", entry)
    project.recipe(components={"bench": {"options": {"min_busbw": ["gfx9500=1"]}}})
    project.run("lint").expect(2, "Did you mean 'gfx950'?")


@pytest.mark.parametrize(
    ("default", "when", "code", "said"),
    [
        ("[]", "{}", 0, "would never run"),
        ('""', "{}", 0, "would never run"),
        ("true", "{}", 2, "a switch"),
        ("one", "{}", 0, "not a list"),
        ("[]", "{a.modes: present}", 0, ""),
    ],
)
def test_each_needs_values_to_run_with(project, default, when, code, said):
    entry = f"""
        build: "true"
        options: {{modes: {default}}}
        checks: [{{name: mode, each: modes, run: "true", when: {when}}}]
    """
    project.write("recipes/components/a/component.yaml", entry)
    project.recipe(components={"a": {}})
    project.run("lint").expect(code, said)


def test_a_recipe_may_not_empty_the_values_of_a_check(project):
    entry = """
        build: "true"
        options: {modes: [fast]}
        checks: [{name: mode, each: modes, run: "true"}]
    """
    project.write("recipes/components/a/component.yaml", entry)
    project.recipe(components={"a": {"options": {"modes": []}}})
    project.run("lint").expect(2, "modes is empty")
