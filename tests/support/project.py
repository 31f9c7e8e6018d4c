"""A user's project in a folder of its own, and imagebuild run in it."""

import io
import json
import os
import re
import shutil
import subprocess
import sys
import textwrap
from contextlib import chdir, redirect_stderr, redirect_stdout
from dataclasses import dataclass
from pathlib import Path
from unittest import mock

import yaml

from imagebuild.cli import main
from tests.support.docker import wait_for

ROOT = Path(__file__).parents[2]
OWN_ENGINE = "TESTS_OWN_ENGINE"
SOURCES = ROOT / ".cache/sources"


@dataclass
class Result:
    code: int
    out: str
    err: str

    @property
    def json(self):
        return json.loads(self.out)

    @property
    def recipe(self):
        [only] = self.json["recipes"]
        return only

    @property
    def actions(self):
        return {step["name"]: step["action"] for step in self.recipe["steps"]}

    @property
    def built(self):
        """The components that were compiled, or that a plan would compile."""
        names = (name for name, action in self.actions.items() if action in ("built", "build"))
        return {name for name in names if "." not in name and name != "image"}

    def step(self, name):
        return next(step for step in self.recipe["steps"] if step["name"] == name)

    def hits(self, name):
        """What ccache says of a step, as "2 / 3"."""
        log = " ".join(Path(self.step(name)["log"]).read_text().split())
        return re.search(r"Hits: (\d+ / \d+)", log)[1]

    def check(self, name):
        return next(check for check in self.recipe["checks"] if check["name"] == name)

    def expect(self, code, *words):
        """Asserts the exit code, and that standard error has each of `words`."""
        assert self.code == code, self.err
        for word in words:
            assert word in self.err, self.err
        return self


class Project:
    runs_in_own_process = False
    """Slower, but two runs at once would otherwise share variables, streams and locks."""

    def __init__(self, folder):
        self.folder = folder / "project"
        self.folder.mkdir()
        self.home = folder / "home"
        self.env = {
            "IMAGEBUILD_HOME": str(self.home),
            "IMAGEBUILD_HOST_ROOT": str(folder / "host"),
            # A network of its own for each container costs the engine a seventh more time.
            "IMAGEBUILD_NETWORK": "host",
            "IMAGEBUILD_RETRY_WAIT": "0.01",
            "GIT_CONFIG_GLOBAL": str(folder / "gitconfig"),
            "DOCKER_CONFIG": str(folder / "docker"),
        }

    def write(self, name, content):
        path = self.folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        is_text = isinstance(content, str)
        path.write_bytes(textwrap.dedent(content).lstrip("\n").encode() if is_text else content)
        return path

    def read(self, name):
        return (self.folder / name).read_text()

    def recipe(self, base="example.invalid/base:1", name="app", **keys):
        document = keys if "extends" in keys else {"base": {"image": base}, **keys}
        return self.write(f"recipes/{name}.yaml", yaml.safe_dump(document, sort_keys=False))

    def files(self):
        found = (path for path in self.folder.rglob("*") if path.is_file())
        return {str(path.relative_to(self.folder)): path.read_bytes() for path in found}

    def environment(self, **more):
        others = ("IMAGEBUILD_", "GITHUB_")
        own = {name: text for name, text in os.environ.items() if not name.startswith(others)}
        return own | self.env | more

    def run(self, *arguments, **env):
        _spare_the_machines_engine(arguments, self.environment(**env))
        if self.runs_in_own_process:
            return finished(self.start(*arguments, env=self.environment(**env)))
        words, out, err = list(map(str, arguments)), io.StringIO(), io.StringIO()
        with (
            mock.patch.dict(os.environ, self.environment(**env), clear=True),
            mock.patch.object(sys, "argv", ["imagebuild", *words]),
            chdir(self.folder),
            redirect_stdout(out),
            redirect_stderr(err),
        ):
            code = main.run(words)
        return Result(code, out.getvalue(), err.getvalue())

    def build(self, *arguments, recipe="app", **env):
        return self.run("build", recipe, "--json", *arguments, **env)

    def start(self, *arguments, **options):
        """As a process of its own."""
        command = [sys.executable, "-m", "imagebuild", *map(str, arguments)]
        defaults = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "env": self.environment()}
        _spare_the_machines_engine(arguments, (defaults | options)["env"])
        return subprocess.Popen(command, cwd=self.folder, text=True, **defaults | options)

    def wait_until_logged(self, name, text):
        wait_for(lambda: any(text in log.read_text() for log in self.home.rglob(f"*{name}.log")))


def _spare_the_machines_engine(arguments, env):
    """Without its notes, gc neither lists nor prunes BuildKit's cache."""
    if "gc" in arguments and not has_own_engine(env):
        shutil.rmtree(Path(env["IMAGEBUILD_HOME"], "buildkit"), ignore_errors=True)


def has_own_engine(env=os.environ):
    """Whether tests.support.engines has started the engine, in namespaces of its own."""
    return OWN_ENGINE in env and env[OWN_ENGINE] == env.get("DOCKER_HOST")


def finished(process, typed=None):
    out, err = process.communicate(typed, timeout=240)
    return Result(process.returncode, out, err)


def component(script='touch "$PREFIX/file"', **keys):
    return {"build": script, **keys}
