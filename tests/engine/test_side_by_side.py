import pytest

from tests.support.project import component, finished
from tests.support.sources import archive, sha256

SLOW = 'sleep 3; touch "$PREFIX/file"'


@pytest.mark.parametrize(
    ("needs", "together"), [({}, True), ({"alone": True}, False), ({"memory_gb": 9999}, False)]
)
def test_steps_run_together_if_they_fit_and_else_the_longest_first(project, base, needs, together):
    entries = {"short": component(SLOW, memory_gb=0), "long": component(SLOW, minutes=9, **needs)}
    project.recipe(base, components=entries)
    built = project.build("--step=short", "--step=long").expect(0)
    short, long = map(built.step, entries)
    assert (short["began"] < long["began"] + long["seconds"] - 1) == together


def test_recipes_share_a_missing_step(project, base):
    for name in ("one", "two"):
        project.recipe(base, name=name, components={"a": component()}, env={"NAME": name})
    [job] = project.run("plan", "one", "two", "--matrix").expect(0).json["include"]
    recipes = project.run("build", "one", "two", "--json").expect(0).json["recipes"]
    one, two = (next(s for s in each["steps"] if s["name"] == "a") for each in recipes)
    assert (one["key"], one["action"], one["log"]) == (job["key"], "built", two["log"])


def test_two_processes_fetch_and_build_a_step_once(project, base, web):
    content = archive({"file": "whole"})
    source = {"url": web.add("a.tar.gz", content), "sha256": sha256(content)}
    project.recipe(base, components={"a": component(f"grep whole file; {SLOW}", **source)})
    processes = [project.start("build", "app", "--json", "--step=a") for _ in range(2)]
    actions = sorted(finished(each).expect(0).actions["a"] for each in processes)
    assert (actions, web.count("GET /a.tar.gz")) == (["built", "cached"], 1)
