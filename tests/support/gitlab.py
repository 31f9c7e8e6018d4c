"""The jobs of a project's .gitlab-ci.yml, run here as a runner with the shell executor would."""

import re
import shutil
import subprocess

import yaml

from tests.support import programs
from tests.support.project import Result


class Reference(list):
    """GitLab's `!reference [JOB, KEY]`."""


class _Loader(yaml.SafeLoader):
    pass


_Loader.add_constructor("!reference", lambda self, node: Reference(self.construct_sequence(node)))


def jobs(text):
    """Each job, with what it extends and refers to."""
    _, document = yaml.load_all(text, _Loader)

    def resolved(name):
        own = document[name]
        job = (resolved(own["extends"]) if "extends" in own else {}) | own
        script = []
        for item in job.get("script", ()):
            script += document[item[0]][item[1]] if isinstance(item, Reference) else [item]
        return job | {"script": script}

    return {name: resolved(name) for name in document if name.startswith("imagebuild-")}


def variables_of(text, **inputs):
    """The pipeline's own variables, with its inputs filled in."""
    header, document = yaml.load_all(text, _Loader)
    defaults = {name: each["default"] for name, each in header["spec"]["inputs"].items()}
    assert defaults.keys() >= inputs.keys()
    return {
        name: (defaults | inputs)[re.fullmatch(r"\$\[\[ inputs\.(\w+) \]\]", each["value"])[1]]
        for name, each in document["variables"].items()
    }


def rule_for(job, variables):
    """The rule that adds the job to a pipeline, or None."""

    def value(word):
        return variables.get(word[1:]) if word[0] == "$" else yaml.safe_load(word)

    def holds(term):
        match term.split():
            case [name]:
                return bool(value(name))
            case [left, "==", right]:
                return value(left) == value(right)
            case [left, "=~", pattern]:
                return re.search(pattern.strip("/"), value(left) or "")
        raise NotImplementedError(term)

    for rule in job["rules"]:
        if any(all(map(holds, part.split("&&"))) for part in rule["if"].split("||")):
            return None if rule.get("when") == "never" else rule
    return None


class Runner:
    """It skips the installation, and runs the imagebuild that is being tested."""

    def __init__(self, project, **variables):
        self.project, self.variables = project, variables
        self.jobs = jobs(project.read(".gitlab-ci.yml"))
        self.artifacts = project.home.with_name("artifacts")
        project.write(".gitlab/imagebuild/install.sh", "")

    def run(self, name, inputs=None, **variables):
        variables = variables_of(self.project.read(".gitlab-ci.yml"), **inputs or {}) | variables
        job, folder = self.jobs[f"imagebuild-{name}"], self.project.folder
        [kept] = job["artifacts"]["paths"]
        for need in job["needs"]:
            if isinstance(need, str):
                shutil.copytree(self.artifacts / need, folder / kept)
        runner = {"PATH": programs.path(), "CI_PROJECT_DIR": str(folder)}
        env = self.project.environment(**runner | self.variables | variables)

        def bash(lines):
            command = ["bash", "-eo", "pipefail", "-c", "\n".join(lines)]
            return subprocess.run(command, cwd=folder, env=env, capture_output=True, text=True)

        done = bash(job["before_script"] + job["script"])
        bash(job["after_script"]).check_returncode()
        shutil.rmtree(self.artifacts / f"imagebuild-{name}", ignore_errors=True)
        shutil.move(folder / kept, self.artifacts / f"imagebuild-{name}")
        return Result(done.returncode, done.stdout, done.stderr)
