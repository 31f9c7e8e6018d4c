import threading

import pytest

from tests.support.project import component, finished
from tests.support.sources import archive, sha256

SLOW = 'sleep 3; touch "$PREFIX/file"'


def request(web, path):
    """Return a script that asks `web` for `path`, and waits for the answer."""
    host, port = web.address.split(":")
    return f"""
        exec 3<>/dev/tcp/{host}/{port}
        printf 'GET /{path} HTTP/1.0\\r\\n\\r\\n' >&3
        head -n 1 <&3 >"$PREFIX/file"
    """


def test_steps_that_fit_run_together(project, base, web):
    both = threading.Barrier(2, timeout=120)
    web.fail("GET /meet", 200, times=2, before=both.wait)
    step = component(request(web, "meet"), memory_gb=0)
    project.recipe(base, components={"a": step, "b": step})
    project.build("--step=a", "--step=b", "--network=host").expect(0)
    assert (web.count("GET /meet"), both.broken) == (2, False)


@pytest.mark.parametrize("needs", [{"alone": True}, {"memory_gb": 9999}])
def test_steps_that_do_not_fit_run_in_turn_and_the_longest_first(project, base, needs):
    entries = {"short": component(memory_gb=0), "long": component(minutes=9, **needs)}
    project.recipe(base, components=entries)
    said = project.build("--step=short", "--step=long").expect(0).err
    assert said.index("built   long") < said.index("start   short")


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
