"""A recipe's `image`, as far as it needs no engine."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from imagebuild.pin_types import Pins
from imagebuild.recipe.loading import overrides
from imagebuild.recipe.loading.project import Project
from imagebuild.steps import keys, reasons, rendering, standalone, step_dockerfile
from imagebuild.steps.operations import SetCommand
from imagebuild.steps.step_dockerfile import StepSetup

ALL = "image={entrypoint: [tini, --], cmd: [serve, a b], workdir: /my work/, user: 'app:video'}"


def resolved(*settings):
    [stack] = Project().load("v25.11-ainic", overrides.parse(settings, ())).stacks
    return stack, Pins("sha256:0", dict.fromkeys(stack.components, "0"))


def steps(*settings):
    return {step.name: step for step in keys.keyed_steps(*resolved(*settings))}


def after_the_last_script(dockerfile):
    lines = dockerfile.rpartition("_finish.sh\n")[2].splitlines()
    return [line for line in lines if not line.startswith(("LABEL", " "))]


def on_a_base_with_a_user(*settings):
    final = steps(*settings)["image"]
    start = StepSetup("base", "vendor", dict.fromkeys(final.step.imports, "earlier"))
    return after_the_last_script(
        rendering.render(step_dockerfile.operations_to_build(final, start))
    )


@pytest.mark.parametrize(
    ("setting", "lines"),
    [
        ("image={}", ["USER vendor"]),
        ("image.user=1000", ["USER 1000"]),
        ("image.workdir=//a/../$b", ['WORKDIR "/\\$b"', "USER vendor"]),
        ("image.cmd=bash", ['CMD ["bash"]', "USER vendor"]),
        ("image.entrypoint=[]", ["ENTRYPOINT []", "CMD []", "USER vendor"]),
    ],
)
def test_only_what_the_recipe_gives_is_set(setting, lines):
    assert on_a_base_with_a_user(setting) == lines


def test_the_standalone_dockerfile_ends_as_a_build_does():
    text = standalone.render(*resolved(ALL))["Dockerfile"].decode()
    assert "BASE_USER" not in text
    assert (
        after_the_last_script(text)
        == on_a_base_with_a_user(ALL)
        == [
            'WORKDIR "/my work"',
            "USER app:video",
            'ENTRYPOINT ["tini", "--"]',
            'CMD ["serve", "a b"]',
        ]
    )


def test_it_changes_only_the_final_key_and_a_plan_says_why():
    before, after = steps(), steps("image.cmd=[]")
    assert [name for name in after if after[name].key != before[name].key] == ["image"]
    reason = reasons.reason_to_build(after["image"].inputs, [before["image"].inputs])
    assert reason == "image.cmd changed"


@given(st.lists(st.text()))
def test_any_words_stay_one_instruction(words):
    [line] = rendering.render([SetCommand(tuple(words))]).splitlines()
    assert json.loads(line.removeprefix("CMD ")) == words


@pytest.mark.parametrize(
    ("image", "message"),
    [
        ({"cmd": "python app.py"}, "write [PROGRAM, ARGUMENT]"),
        ({"workdir": "work"}, "not an absolute path"),
        ({"user": "app\nRUN true"}, "not a user"),
        ({"entry_point": ["a"]}, "entrypoint"),
    ],
)
def test_a_mistake_is_refused_with_its_line(project, image, message):
    project.recipe(image=image)
    project.run("lint", "app").expect(2, "app.yaml:4", message)


def test_a_child_changes_one_setting_and_show_and_diff_know_it(project):
    project.recipe(image={"user": "app", "cmd": ["a b"]})
    project.recipe(name="child", extends="app", image={"cmd": ["a", "b"], "entrypoint": []})
    shown = project.run("show", "child").expect(0).out
    assert all(f"image.{name}" in shown for name in ("user", "cmd", "entrypoint"))
    changes = project.run("diff", "app", "child", "--json").json["diffs"][0]["changes"]
    assert {(each["field"], each["a"], each["b"]) for each in changes} == {
        ("image.cmd", '["a b"]', '["a", "b"]'),
        ("image.entrypoint", None, "[]"),
    }
