"""The Python API, as far as it goes without an engine."""

import inspect
import json
import pickle
import pkgutil
import re
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict
from inspect import Parameter
from pathlib import Path
from unittest import mock

import pytest

import imagebuild
from imagebuild.cli import subcommands
from imagebuild.commands import table
from imagebuild.errors import CheckError
from imagebuild.events import Started, Warned
from imagebuild.pin_types import PinChange
from imagebuild.results.documents import as_json
from imagebuild.results.recipe_result import CheckResult, RecipeResult, StepResult
from tests.contract import fixture_files
from tests.contract.commands import Session
from tests.contract.registry import Registry
from tests.support import logs
from tests.support.project import ROOT
from tests.support.python_api import examples, inside
from tests.support.sources import Repo

FUNCTIONS = ["load", "plan", "build", "verify", "promote", "rollback", "history", "diff"]


@pytest.fixture
def session(tmp_path):
    """The recipe `plain` and a registry in memory, in a project with no engine."""
    with Registry() as registry:
        made = Session(tmp_path, registry, {})
        with inside(made.project):
            yield made


def publish(session, verdict):
    """Store a candidate of `plain`, and return its repository."""
    verdicts = fixture_files.released("documents")["verdict"]
    session.publish("app", verdicts[verdict], session.keyed[-1].key)
    return f"{session.registry.address}/app"


def failure(function, *arguments, **options):
    with pytest.raises(imagebuild.Error) as raised:
        function(*arguments, **options)
    return raised.value


@pytest.mark.parametrize("name", table.FUNCTIONS)
def test_keywords_are_the_commands_options(name):
    function = getattr(imagebuild, name)
    options = {
        option.opts[0].removeprefix("--").replace("-", "_"): option
        for option in subcommands.build(table.FUNCTIONS[name]).params
        if option.param_type_name == "option"
    }
    parameters = inspect.signature(function).parameters.values()
    named = (each for each in parameters if each.kind is each.KEYWORD_ONLY)
    keywords = {each.name.rstrip("_"): each.default for each in named}
    assert keywords.pop("on_event") is None
    defaults = {key: Parameter.empty if o.required else o.default for key, o in options.items()}
    formats = {"json", "markdown", "matrix"}
    assert keywords == {key: default for key, default in defaults.items() if key not in formats}
    assert f"`{name}(" in (ROOT / "docs/reference.md").read_text()


def test_mypy_sees_each_function_with_its_keywords_and_its_result(tmp_path):
    program = tmp_path / "program.py"
    uses = "".join(f"imagebuild.{name}\n" for name in imagebuild.__all__)
    program.write_text(
        f"import imagebuild\nfrom imagebuild.api import Result, Step\n{uses}"
        'result: Result = imagebuild.build("a", push=True, tag=["b"], set={"c": "d"})\n'
        "steps: list[Step] = result.steps\n"
        'imagebuild.build("a", push="yes")\n'
        'imagebuild.build("a", tags="b")\n'
    )
    command = [sys.executable, "-m", "mypy", "--strict", program]
    said = subprocess.run(command, cwd=ROOT, capture_output=True, text=True).stdout
    assert re.findall(r"error: .*\[(.*)\]", said) == ["arg-type", "call-arg"], said


def test_attributes_are_the_json_keys_at_every_depth(tmp_path):
    log = tmp_path / "all_reduce.log"
    log.write_text(logs.log())
    full = RecipeResult(
        "app",
        steps=[StepResult("a", "key", "built", "new", 1.0, 2.0, str(log))],
        checks=[CheckResult("c", "gpu", "pass", "", measurement=imagebuild.judge(log))],
        moved=[PinChange("a", "main", "old", "new")],
        error=CheckError("failed", details=["why"]).failure,
    )
    assert [asdict(full)] == json.loads(as_json({"recipes": [full]}))["recipes"]
    assert full.checks[0].measurement.rows[-1].results[0].busbw > 0


@pytest.mark.parametrize(
    ("words", "key", "call"),
    [
        ("list", "recipes", lambda: imagebuild.list_recipes()),
        ("lint", "recipes", lambda: imagebuild.lint()),
        ("fetch plain --no-base", "recipes", lambda: imagebuild.fetch("plain", no_base=True)),
        ("lock plain --check", "recipes", lambda: imagebuild.lock("plain", check=True)),
        ("render --all --check", "recipes", lambda: imagebuild.render(all=True, check=True)),
        ("doctor", "findings", lambda: imagebuild.doctor()),
    ],
)
def test_a_function_gives_the_list_that_its_command_prints(session, words, key, call):
    printed = session.project.run(*words.split(), "--json")
    found = call() if printed.code == 0 else failure(call).found
    assert found
    assert list(map(asdict, found)) == printed.json[key]


def test_a_program_may_bump_by_a_mapping(project):
    project.recipe(components={"tool": {"version": "1", "build": "echo $VERSION"}})
    with inside(project):
        bumped = imagebuild.bump("app", {"tool": "2"}, dry_run=True)
    assert [(each.a, each.b) for each in bumped.recipes[0].changes] == [("1", "2")]


@pytest.mark.parametrize("code", examples(with_engine=False), ids=lambda code: str(len(code)))
def test_the_examples_run(project, code):
    with inside(project):
        namespace = {}
        exec(code, namespace)
    assert namespace["imagebuild"] is imagebuild


def test_load_and_diff_give_what_the_commands_give(session):
    project = session.project
    shown = project.run("show", "v25.11-ainic", "--set=apt=[jq]", "--json").recipe
    assert asdict(imagebuild.load("v25.11-ainic", set="apt=[jq]")) == shown
    path = project.recipe(name="next", extends="plain", components={"tool": {"version": "2"}})
    [compared] = project.run("diff", "plain", "next", "--json").json["diffs"]
    assert compared["changes"]
    assert asdict(imagebuild.diff("plain", path)) == compared


def test_a_candidate_is_verified_and_promoted_in_a_thread_and_in_silence(session, capfd):
    repository = publish(session, "skipped")
    launcher = session.project.write("launcher.sh", "echo done\n")
    events = []

    def release():
        options = {"repository": repository, "on_event": events.append}
        planned = imagebuild.plan("plain", **options)
        verified = imagebuild.verify("plain", tier="fabric", launcher=launcher, **options)
        return planned, verified, imagebuild.promote("plain", tag="v1", allow_skip="gpu", **options)

    with ThreadPoolExecutor(1) as pool:
        planned, verified, promoted = pool.submit(release).result()
    assert capfd.readouterr() == ("", "")
    assert any(isinstance(event, Started) for event in events)
    assert {step.action for step in planned.steps} == {"cached"}
    assert ("across nodes", "pass") in [(check.name, check.result) for check in verified.checks]
    assert (promoted.status, promoted.published) == ("ok", True)
    assert (promoted.digest, promoted.tags) == (planned.digest, [f"{repository}:v1"])
    printed = session.project.run("plan", "plain", "--repository", repository, "--json").recipe
    assert asdict(planned) == printed


def test_a_published_image_is_released_by_build_with_no_engine(session):
    repository = publish(session, "passed")
    result = imagebuild.build("plain", push=True, repository=repository)
    assert (result.key, result.tags) == (session.keyed[-1].key, [f"{repository}:plain"])


def test_a_failure_has_its_exit_code_and_its_result(session):
    error = failure(imagebuild.promote, "plain", repository=publish(session, "failed"))
    assert (error.exit_code, error.result.status, error.result.error.exit_code) == (5, "failed", 5)
    assert "fail" in [check.result for check in error.result.checks]
    copy = pickle.loads(pickle.dumps(error))
    assert (str(copy), copy.exit_code, copy.result) == (str(error), 5, error.result)


def test_evidence_is_written_without_the_programs_arguments(session):
    with mock.patch.object(sys, "argv", ["nightly.py", "--login", "s3cret"]):
        error = failure(imagebuild.build, "plain", evidence="out")
    assert (error.exit_code, error.result.key) == (6, session.keyed[-1].key)
    assert json.loads(Path("out/result.json").read_text())["recipes"] == [asdict(error.result)]
    assert "s3cret" not in Path("out/environment.txt").read_text()


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"push": "no"}, "push"),
        ({"parallel": 0}, "parallel"),
        ({"jobs": "2"}, "jobs"),
        ({"builder": "kaniko"}, "buildx"),
        ({"tag": [1]}, "tag"),
        ({"set": {"tool.version": 1.20}}, "set"),
        ({"set": "tool.version"}, "PATH=VALUE"),
        ({"on_event": "print"}, "on_event"),
        ({"recipes": "absent"}, "not a directory"),
        ({"push": True, "candidate": True}, "--push and --candidate"),
        ({"push": True, "step": "tool"}, "--step"),
        ({"sign": "key"}, "--sign"),
        ({"refresh": True, "offline": True}, "--refresh and --offline"),
        ({"allow_skip": "cpu"}, "--allow-skip cannot take 'cpu'"),
    ],
)
def test_a_bad_value_is_a_usage_error(session, options, words):
    error = failure(imagebuild.build, "plain", **options)
    assert (error.exit_code, error.result) == (2, None)
    assert words in str(error)


def test_an_unknown_keyword_is_a_type_error():
    with pytest.raises(TypeError, match="'tags'"):
        imagebuild.build("plain", tags=["v1"])


def test_variables_give_defaults_and_keywords_override_them(session, monkeypatch):
    monkeypatch.setenv("IMAGEBUILD_REPOSITORY", publish(session, "passed"))
    assert imagebuild.plan("plain").digest
    assert failure(imagebuild.plan, "plain", repository="Not A Repository").exit_code == 2
    monkeypatch.setenv("IMAGEBUILD_BUILDER", "kaniko")
    assert "IMAGEBUILD_BUILDER" in str(failure(imagebuild.build, "plain"))

    component = {"file": "bundle.tar", "build": "true"}
    session.project.recipe(extends="plain", components={"bundle": component})
    for name in ("first", "second"):
        Path(name).mkdir()
    monkeypatch.setenv("IMAGEBUILD_SOURCE_DIR", "first:second")
    said = str(failure(imagebuild.plan, "app"))
    assert ("first" in said, "second" in said, "first:second" in said) == (True, True, False)


@pytest.mark.parametrize("name", [each for each in FUNCTIONS if each != "history"])
def test_a_matrix_is_refused_with_the_names_of_its_variants(session, name):
    session.project.recipe(extends="plain", matrix={"env.A": ["1", "2"]})
    arguments = ["plain", "app"] if name == "diff" else ["app"]
    error = failure(getattr(imagebuild, name), *arguments)
    assert (error.exit_code, error.problems[0].remedy) == (2, "Name one: app-1, app-2.")
    assert imagebuild.load("app-2").name == "app-2"


def test_an_unchanged_recipe_gives_a_result_with_no_steps(session):
    Repo(session.project.folder).commit()
    result = imagebuild.build("plain", changed_since="main")
    assert (result.name, result.status, result.steps) == ("plain", "ok", [])


def test_plan_only_warns_of_a_registry_error(session):
    events = []
    verdicts = fixture_files.released("documents")["verdict"]
    unreadable = verdicts["passed"].replace('"schema": 1', '"schema": 99')
    session.publish("app", unreadable, session.keyed[-1].key)
    repository = f"{session.registry.address}/app"
    error = failure(imagebuild.plan, "plain", repository=repository, on_event=events.append)
    [warning] = [event.problem for event in events if isinstance(event, Warned)]
    assert "planning as if nothing were published" in warning.message
    assert "engine" in str(error)


@pytest.mark.parametrize("raised", [ValueError("mine"), BrokenPipeError()])
def test_an_exception_of_on_event_reaches_the_caller(session, raised):
    repository = publish(session, "passed")
    on_event = mock.Mock(side_effect=raised)
    with pytest.raises(type(raised)) as caught:
        imagebuild.build("plain", push=True, repository=repository, on_event=on_event)
    assert (caught.value, on_event.call_count) == (raised, 1)
    assert "plain" not in session.registry.tags("app")


def test_an_interrupt_is_not_an_error(session):
    on_event = mock.Mock(side_effect=KeyboardInterrupt)
    with pytest.raises(KeyboardInterrupt):
        imagebuild.build(
            "plain", push=True, repository=publish(session, "passed"), on_event=on_event
        )


def test_a_fault_is_an_error_with_its_cause(session):
    with mock.patch("imagebuild.pipeline.loading.open_project", side_effect=ZeroDivisionError):
        error = failure(imagebuild.load, "plain")
    assert (error.exit_code, type(error.__cause__)) == (70, ZeroDivisionError)


def test_importing_is_lazy(project):
    program = """
import sys, imagebuild
assert not {"typer", "rich", "docker", "pydantic", "imagebuild.api"} & sys.modules.keys()
assert "build" in dir(imagebuild) and not hasattr(imagebuild, "absent")
imagebuild.load("v25.11-ainic")
assert not {"typer", "rich", "docker"} & sys.modules.keys()
import imagebuild.commands.build, imagebuild.commands.promote
assert not {"typer", "rich"} & sys.modules.keys()
"""
    env = project.environment(PYTHONPATH=str(ROOT))
    ran = subprocess.run(
        [sys.executable, "-c", program], cwd=project.folder, env=env, capture_output=True
    )
    assert (ran.returncode, ran.stderr) == (0, b"")


def test_no_module_hides_a_function():
    modules = {module.name for module in pkgutil.iter_modules(imagebuild.__path__)}
    assert not modules & set(imagebuild.__all__)


def test_a_star_import_gives_the_functions_under_their_own_names():
    names = {}
    exec("from imagebuild.api import *", names)
    assert names["Result"] is RecipeResult
    assert [names[each].__name__ for each in table.FUNCTIONS] == list(table.FUNCTIONS)


def test_several_recipes_are_refused_by_name():
    with pytest.raises(imagebuild.Error, match="2 recipes were chosen") as refused:
        imagebuild.plan(["v25.10-ainic", "v25.11-ainic"])
    assert refused.value.exit_code == 2
