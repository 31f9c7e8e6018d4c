import pytest
from hypothesis import given
from hypothesis import strategies as st

from imagebuild.pin_types import Pins
from imagebuild.recipe.loading import overrides
from imagebuild.recipe.loading.project import Project
from imagebuild.steps import keys
from tests.support.project import component

COMPILED = {"ainic", "ucx", "openmpi", "rccl", "anp", "rccl-tests"}


def keys_of(*settings, recipe="v25.11-ainic", base="sha256:0", **pins):
    [stack] = Project().load(recipe, overrides.parse(settings, ())).stacks
    held = Pins(base, dict.fromkeys(stack.components, "0") | pins)
    return {step.name: step.key for step in keys.keyed_steps(stack, held)}


def changed(*settings, **pins):
    before, after = keys_of(), keys_of(*settings, **pins)
    return {name for name in COMPILED if before[name] != after[name]}


@pytest.mark.parametrize(
    ("setting", "rebuilt"),
    [
        ("ainic.version=1.117.5-a-56", {"ainic", "anp"}),
        ("ucx.version=1.18.0", {"ucx", "openmpi", "rccl-tests"}),
        ("openmpi.args=[--enable-debug]", {"openmpi", "rccl-tests"}),
        ("rccl.options.msccl_kernels=true", {"rccl", "anp", "rccl-tests"}),
        ("anp.options.telemetry=yes", {"anp"}),
        ("gpu_targets=gfx942", {"rccl", "anp", "rccl-tests"}),
        ("apt=[vim]", set()),
        ("env.A=b", set()),
    ],
)
def test_a_change_reaches_only_what_depends_on_it(setting, rebuilt):
    assert changed(setting) == rebuilt
    assert keys_of(setting)["image"] != keys_of()["image"]


def test_pins_are_in_the_keys():
    assert changed(rccl="1") == {"rccl", "anp", "rccl-tests"}
    assert changed(base="sha256:1") == COMPILED


@pytest.mark.parametrize(
    "setting",
    [
        "rccl.git=https://mirror.example.org/rccl",
        "ucx.mirrors=[https://mirror.example.org/ucx.tar.gz]",
        "publish.repository=registry.example.org/other",
        "rccl.minutes=90",
        "rccl-tests.options.max_bytes=8G",
    ],
)
def test_what_cannot_change_a_compile_is_in_no_compiles_key(setting):
    assert changed(setting) == set()


def test_the_key_format_is_stable(project):
    """If this fails, every cache misses. Change it only when that is meant."""
    path = project.recipe(components={"a": component(version="1.0")})
    assert (
        keys_of(recipe=path)["a"]
        == "5ec2c0edc1d93db37fe1d959a60e94fff1888328c94e398ed6a0a6a0e876aaaf"
    )


@given(order=st.permutations("abcd"))
def test_the_order_in_which_components_are_typed_changes_no_key(project, order):
    needs = {"a": [], "b": ["a"], "c": ["a"], "d": [name for name in order if name in "bc"]}
    typed = keys_of(
        recipe=project.recipe(components={name: component(needs=needs[name]) for name in order})
    )
    needs["d"].sort()
    assert typed == keys_of(
        recipe=project.recipe(components={n: component(needs=needs[n]) for n in "abcd"})
    )


@given(
    scripts=st.lists(
        st.text('ab $"\\', min_size=1).filter(str.strip), min_size=2, max_size=2, unique=True
    )
)
def test_two_scripts_never_share_a_key(project, scripts):
    first, second = (
        keys_of(recipe=project.recipe(components={"a": component(each)})) for each in scripts
    )
    assert first["a"] != second["a"]


def test_the_address_of_an_apt_repository_is_in_no_key():
    mirror = ["ainic.options.repository=https://mirror.example.org/a", "ainic.options.key=http://k"]
    assert keys_of(*mirror, recipe="roce-workload") == keys_of(recipe="roce-workload")


def test_replacing_other_copies_of_rccl_compiles_nothing():
    assert changed("rccl.options.replace_copies=false") == set()
    assert keys_of("rccl.options.replace_copies=false")["image"] != keys_of()["image"]


def test_a_tag_is_in_the_key_since_git_describe_shows_it(project):
    one, other = (
        keys_of(recipe=project.recipe(components={"a": component(git="/repo", tag=tag)}))
        for tag in ("one", "other")
    )
    assert one["a"] != other["a"]
