"""Steps as operations: their text, what is added after keying, and the released text form."""

from dataclasses import replace
from functools import cache

import pytest

from imagebuild.host.local_path import LocalPath
from imagebuild.pin_types import Pins
from imagebuild.recipe.loading.project import Project
from imagebuild.recipe.stack import OwnDockerfile
from imagebuild.steps import depth, keys, own_dockerfile, rendering, step_dockerfile
from imagebuild.steps.operations import (
    AddFiles,
    AddFolder,
    AddLayer,
    AddSource,
    AddUserPath,
    From,
    InstallPackages,
    Run,
    SetEnv,
    SetLabels,
    SetUser,
    Verbatim,
)
from imagebuild.steps.step import BASE_STAGE, Step
from imagebuild.steps.step_dockerfile import StepSetup
from imagebuild.text import dockerfile


@cache
def shipped_steps():
    [stack] = Project().load("v25.11-ainic").stacks
    pins = Pins("sha256:0", dict.fromkeys(stack.components, "0"))
    return {keyed.name: keyed for keyed in keys.keyed_steps(stack, pins)}


def start_of(keyed, **settings):
    return StepSetup(
        "base:1", stages={stage: f"{stage}:1" for stage in keyed.step.imports}, **settings
    )


def to_build(name, **settings):
    keyed = shipped_steps()[name]
    return step_dockerfile.operations_to_build(keyed, start_of(keyed, **settings))


def of_type(kind, operations):
    return [each for each in operations if isinstance(each, kind)]


@pytest.mark.parametrize(
    ("operation", "text"),
    [
        (From("a", "b"), "FROM a AS b\n"),
        (From("scratch", "b"), "\nFROM scratch AS b\n"),
        (AddFiles("/to", {"a": b"", "b": b""}), "COPY a b /to/\n"),
        (AddFiles("/to", {"a" * 90: b""}, {"b": b""}), f"COPY b {'a' * 90} \\\n    /to/\n"),
        (AddLayer("a.out", "a"), "COPY --from=a.out / /\n"),
        (AddSource("a.source", "/src"), "COPY --from=a.source /src /src\n"),
        (AddFolder("a", "/b"), "COPY a /b\n"),
        (AddFolder("/a", "/b", "c"), "COPY --from=c /a /b\n"),
        (AddUserPath("a $b", "/c"), 'COPY ["a \\\\$b", "/c"]\n'),
        (
            InstallPackages(("a", "b=1*"), "/h", build_only=True),
            "RUN bash /h/_apt-install.sh --build-stage \\\n    a 'b=1*'\n",
        ),
        (
            InstallPackages(("a",), "/h"),
            "RUN bash /h/_guard.sh bash /h/_apt-install.sh \\\n    a \\\n && rm -r /h\n",
        ),
        (Run(("echo", "a b"), arguments=("$c",)), "RUN echo 'a b' \\\n    '$c'\n"),
        (
            Run(("make",), {"A": "", "B": "x;y"}, {"JOBS": "2"}, secrets=("T",)),
            "RUN --mount=type=secret,id=T,required=true JOBS=2 A='' \\\n    B='x;y' \\\n    make\n",
        ),
        (SetEnv(({"PATH": "/a"}, {"PATH": "/b"})), "ENV PATH=/b:/a${PATH:+:$PATH}\n"),
        (SetLabels({"a": "$b"}), 'LABEL a="\\$b"\n'),
        (SetLabels({}), ""),
        (SetUser("app:staff"), "USER app:staff\n"),
        (Verbatim("run  x\n"), "run  x\n"),
    ],
)
def test_each_operation_renders_with_its_values_quoted(operation, text):
    assert rendering.render([operation]) == text


def test_a_steps_files_imports_and_variables_come_from_its_operations():
    operations = (
        From("earlier", "a"),
        AddFiles("/h", {"install.sh": b"true"}),
        AddLayer("b.out", "b"),
        Run(("true",), {"A": "1"}),
    )
    step = Step("a", operations, ("a",), script="/h/install.sh")
    assert step.files == {"install.sh": b"true"}
    assert step.imports == {"earlier": "earlier", "b.out": "b"}
    assert step.variables == {"A": "1"}
    assert replace(step, script="").variables == {}


def test_jobs_reach_the_compile_and_not_the_install_of_a_dependency():
    install, build = of_type(Run, to_build("anp", jobs=7))
    assert install.inline_variables == {}
    assert build.inline_variables == {"JOBS": "7"}


def test_a_step_takes_its_source_from_the_build_context():
    operations = to_build("ucx")
    assert of_type(AddSource, operations) == []
    assert AddFolder("/imagebuild/ucx/source", "/imagebuild/ucx/source") in operations


@pytest.mark.parametrize("earlier", [None, "cache:1"])
def test_the_compiler_cache_wraps_the_compile_and_is_kept_as_a_stage(earlier):
    [plain] = of_type(Run, to_build("ucx"))
    operations = to_build("ucx", with_ccache=True, ccache=earlier)
    [run] = of_type(Run, operations)
    assert "/imagebuild/ucx/with-ccache.sh" in run.command
    assert run.command[-len(plain.command) :] == plain.command
    assert operations[operations.index(run) + 1].parent == "scratch"
    parents = [each.parent for each in of_type(From, operations)]
    assert ("cache:1" in parents) == bool(earlier)


@pytest.mark.parametrize(("name", "stage"), [("anp", "anp.build"), ("ainic.install",) * 2])
def test_a_shell_stops_just_before_the_steps_own_script(name, stage):
    keyed = shipped_steps()[name]
    operations = to_build(name)
    script = operations.index(of_type(Run, operations)[-1])
    expected = rendering.render(operations[:script])
    assert step_dockerfile.until_script(keyed, start_of(keyed)) == (expected, stage)


def test_layers_add_up_along_the_steps_and_through_a_users_dockerfile(tmp_path):
    first = (From(BASE_STAGE, "a"), AddLayer("b", "b"), SetEnv(({"A": "1"},)), Run(("true",)))
    own = OwnDockerfile("ARG STACK\nFROM $STACK\nRUN true\nENV A=1\n", LocalPath(tmp_path))
    steps = [
        Step("a", first, ("a",)),
        Step("image", (From("a", "image"), Run(("true",))), ("image",)),
        own_dockerfile.step(own),
    ]
    assert depth.layers_added(steps) == {"a": 2, "image": 3, "image.own": 4}


def test_the_layer_count_agrees_with_the_rendered_text():
    step = shipped_steps()["anp"].step
    assert depth.layers_added([step]) == {"anp": dockerfile.stages(step.fragment)[0].layers}
