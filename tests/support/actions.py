"""The steps of the shipped workflows, run here as a runner would run them."""

import json
import subprocess
from itertools import count

import yaml

from tests.support import programs
from tests.support.project import ROOT, Result

TEMPLATES = ROOT / "imagebuild/ci"
WORKFLOWS = {path.stem: path for path in sorted(TEMPLATES.glob("github/workflows/*.yml"))}
ACTIONS = {path.parent.name: path for path in TEMPLATES.glob("github/actions/*/action.yml")}


class Runner:
    """`gh` is bash that stands in for GitHub's own command."""

    def __init__(self, project, gh="exit 1"):
        self.project, self._steps = project, count()
        self.temp = project.home.with_name("runner")
        (self.temp / "bin").mkdir(parents=True)
        self.install("gh", f'echo "$*" >>{self.temp}/gh.log\n{gh}')

    def install(self, program, script):
        (self.temp / "bin" / program).write_text(f"#!/bin/bash\n{script}\n")
        (self.temp / "bin" / program).chmod(0o755)

    def run(self, workflow, step_id, **env):
        """The step's own variables are empty unless they are given, as unset ones are there."""
        document = yaml.safe_load((WORKFLOWS | ACTIONS)[workflow].read_text())
        jobs = document["jobs"].values() if "jobs" in document else [document["runs"]]
        [(job, step)] = [
            (job, step)
            for job in jobs
            for step in job.get("steps", ())
            if step.get("id") == step_id
        ]
        declared = {**document.get("env", {}), **job.get("env", {}), **step.get("env", {})}
        assert declared.keys() >= {name for name in env if not name.startswith("GITHUB_")}
        self.files = self.temp / f"step-{next(self._steps)}"
        self.files.mkdir()
        runner = {
            "PATH": f"{self.temp / 'bin'}:{programs.path()}",
            "GITHUB_ACTIONS": "true",
            "GITHUB_RUN_ATTEMPT": "1",
            "GITHUB_REPOSITORY": "org/images",
            "GITHUB_ENV": str(self.files / "env"),
            "GITHUB_OUTPUT": str(self.files / "output"),
            "GITHUB_STEP_SUMMARY": str(self.files / "summary"),
            "RUNNER_TEMP": str(self.temp),
            "IMAGEBUILD_EVIDENCE": str(self.temp / "evidence"),
        }
        done = subprocess.run(
            ["bash", "-eo", "pipefail", "-c", step["run"]],
            cwd=self.project.folder,
            env=self.project.environment(**runner | dict.fromkeys(declared, "") | env),
            capture_output=True,
            text=True,
        )
        return Result(done.returncode, done.stdout, done.stderr)

    def output(self, name):
        lines = (self.files / "output").read_text().splitlines()
        text = dict(line.split("=", 1) for line in lines)[name]
        return json.loads(text) if text.startswith("[") else text

    @property
    def exported(self):
        """The variables that the last step has set for those that follow."""
        return dict(line.split("=", 1) for line in (self.files / "env").read_text().splitlines())

    @property
    def summary(self):
        return (self.files / "summary").read_text()

    @property
    def asked(self):
        return "".join(path.read_text() for path in self.temp.glob("gh.log"))
