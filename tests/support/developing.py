"""A project whose component `lib` is being edited, and `dev` run in it."""

import re
from dataclasses import dataclass, replace
from typing import Any

import pytest

from imagebuild.engine.engine import Engine
from tests.support.project import Project


@dataclass
class Developer:
    project: Project
    capfd: Any

    def write(self, files):
        for name, text in files.items():
            self.project.write(f"lib/{name}", text)

    def path(self, name):
        return self.project.folder / "lib" / name

    def run(self, *arguments, **env):
        """The docker command prints to this process's own output, so that is the result's."""
        result = self.project.run(*arguments, **env)
        said = self.capfd.readouterr()
        return replace(result, out=said.out, err=result.err + said.err)

    def dev(self, script, *options, name="lib", **env):
        return self.run("dev", "app", name, *options, "--", "bash", "-c", script, **env)

    def sees(self, script, *options, name="lib"):
        """The words that the command prints."""
        return self.dev(script, *options, name=name).expect(0).out.split()

    def log(self, name="lib"):
        """That of the last run's compile."""
        logs = self.project.home.glob(f"logs/*/app/{name}*.log")
        own = (log for log in logs if "imagebuild: running" in log.read_text())
        return max(own, key=lambda log: log.stat().st_mtime_ns).read_text()

    def scripts_run(self, name="lib"):
        return re.findall(r"imagebuild: running `(\w+)`", self.log(name))

    def trees(self):
        used = {mark.name for mark in self.project.home.glob("used/*")}
        return sorted(used & Engine(print).kept_containers().keys())


@pytest.fixture
def developer(project, bases, capfd):
    made = Developer(project, capfd)
    yield made
    for name in made.trees():
        Engine(print).kept_container(name).remove()
