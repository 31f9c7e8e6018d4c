"""The paths that `args` and `env` can name."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from imagebuild.recipe.loading.project import Project
from imagebuild.recipe.paths import Paths, as_literal
from tests.support.project import component

PATHS = Paths("/rocm", {"ucx": "/opt/ucx"})
PIECES = ["{", "}", "$", "%", "!", "ucx", ".prefix", "prefix", "rocm_path", '"a": ', "/lib"]
WHOLE = ["{ucx.prefix}", "{rocm_path}", "{!rocm_path}"]


def texts(pieces):
    return st.lists(st.sampled_from(pieces), max_size=8).map("".join)


@given(texts([*PIECES, *WHOLE]))
def test_any_text_can_be_written(text):
    assert PATHS.fill(as_literal(text)) == text


@given(texts([piece for piece in PIECES if piece not in ("!", ".prefix", "rocm_path")]))
def test_text_that_names_no_path_stays_as_typed(text):
    assert PATHS.fill(text) == text


def write(project, env=None, **keys):
    project.write("recipes/components/app/component.yaml", "")
    project.write("recipes/components/app/build.sh.j2", "./configure {{ args }}")
    components = {
        "low": component(version="2", prefix="/opt/low-{version}"),
        "mid": component(needs=["low"], env={"MID_HOME": "{prefix}"}),
        "other": {"from_base": "/usr/other"},
        "tool": {"kind": "system", "install": "true"},
        "app": {"needs": ["mid"], **keys},
    }
    base = {"image": "example.invalid/base:1", "rocm_path": "/rocm"}
    project.recipe(name="parent", components=components, env=env or {})
    project.write("recipes/app.yaml", f"extends: parent\nbase: {base}")


def resolved(project):
    [stack] = Project(project.folder / "recipes").load("app").stacks
    return stack


def test_args_and_env_name_prefixes_and_the_rocm_path(project):
    write(
        project,
        env={"A": "{app.prefix}:{rocm_path}"},
        args=["--low={low.prefix}", "--rocm={rocm_path}", "--etc={app.prefix}/etc"],
    )
    stack = resolved(project)
    assert stack.components["app"].build == (
        "./configure --low=/opt/low-2 --rocm=/rocm --etc=/opt/app/etc"
    )
    assert (stack.env, stack.warnings) == ({"A": "/opt/app:/rocm"}, ())


def test_a_components_env_names_any_component(project):
    write(project)
    project.write(
        "recipes/app.yaml",
        "extends: parent\ncomponents: {low: {env: {A: '{prefix} {other.prefix} {!prefix}'}}}",
    )
    stack = resolved(project)
    assert stack.components["low"].env == {"A": "/opt/low-2 /usr/other {prefix}"}
    assert stack.warnings == ()


@pytest.mark.parametrize(
    "text",
    [
        "${prefix}/lib",
        "{prefix}",
        '{"a": {"b": 1}}',
        "{{low.prefix}}",
        "%{rocm_path}",
        "{zz.prefix}",
    ],
)
def test_what_other_languages_write_with_braces_stays(project, text):
    write(project, env={"A": text}, args=[text])
    stack = resolved(project)
    assert (stack.env["A"], stack.components["app"].spec.args) == (text, (text,))


@pytest.mark.parametrize(
    ("text", "code", "said"),
    [
        ("{other.prefix}", 2, "Add `needs+: [other]` to app."),
        ("{ucx.prefix}", 2, "the recipe has no ucx"),
        ("{othre.prefix}", 2, "Did you mean 'other'?"),
        ("{tool.prefix}", 2, "tool is a system component"),
        ("{prefix}", 0, "Write {app.prefix}."),
        ("--with-low=$LOW_PREFIX", 0, "Write {low.prefix} instead."),
        ("${MID_HOME}/lib", 0, "Write {mid.prefix} instead."),
        ("$PREFIX/etc", 0, "Write {app.prefix} instead."),
        ("${ROCM_PATH:-/opt/rocm}", 0, "Write {rocm_path} instead."),
        ("$CC", 0, "$CC is not expanded in `args`"),
    ],
)
def test_a_path_that_would_stay_as_typed_is_reported(project, text, code, said):
    write(project, args=[text])
    project.run("lint", "app").expect(code, said, "parent.yaml:")


def test_a_variable_that_something_else_expands_is_no_warning(project):
    env = {"PYTHONPATH": "/x:${PYTHONPATH}", "PS1": "$PWD> ", "PRICE": "$5"}
    write(project, env=env, args=["-Wl,-rpath,$ORIGIN", "--libdir=${exec_prefix}/lib", "$$X"])
    assert resolved(project).warnings == ()


def test_a_variables_own_name_is_expanded_only_between_colons(project):
    write(project, env={"CFLAGS": "$CFLAGS -O2"})
    project.run("lint", "app").expect(0, "$CFLAGS is not expanded in the value of CFLAGS")
