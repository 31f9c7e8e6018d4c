"""Importing a Dockerfile in a test's project, and reading what that wrote."""

from contextlib import contextmanager
from dataclasses import dataclass

import yaml

from imagebuild.recipe.loading.project import Project as Recipes
from tests.support import docker
from tests.support.project import Project, Result


@dataclass
class Imported:
    project: Project
    result: Result

    @property
    def components(self):
        return self.result.json["components"]

    @property
    def recipe(self):
        return yaml.load(self.project.read("recipes/app.yaml"), yaml.BaseLoader)

    @property
    def stack(self):
        [stack] = Recipes(self.project.folder / "recipes").load("app").stacks
        return stack

    @property
    def rest(self):
        """The Dockerfile that is built last."""
        return self.project.read("recipes/app/Dockerfile") if "dockerfile" in self.recipe else ""

    @property
    def kept(self):
        """The text of the lines that were carried over."""
        lines = (self.project.folder / "Dockerfile").read_text("utf-8-sig").split("\n")
        return [lines[number - 1].strip() for number in self.result.json["kept"]]

    def component(self, name):
        return self.recipe["components"][name]

    def source_of(self, name):
        keys = ("version", "url", "file", "sha256", "git", "subdir", "tag", "branch", "commit")
        return {key: value for key, value in self.component(name).items() if key in keys}

    def build_of(self, name):
        """A component's build script, as one line."""
        return " ".join(self.stack.components[name].build.replace("\\\n", "").split())

    def checks_of(self, name):
        return {check.name: check.run for check in self.stack.components[name].spec.checks}

    def runs_before(self, name):
        """The scripts of the carried-over steps that a component's build starts with."""
        needs = self.stack.needs_of(self.stack.components[name])
        return "".join(need.install for need in needs if need.install)


def imported(project, dockerfile, *arguments):
    project.write("Dockerfile", dockerfile)
    result = project.run("import", "Dockerfile", "--name", "app", "--json", *arguments)
    return Imported(project, result.expect(0))


@contextmanager
def built_by_docker(project, **arguments):
    """The image that plain Docker makes of the project's Dockerfile."""
    options = {"buildargs": arguments, "network_mode": "host", "rm": True, "forcerm": True}
    image, _ = docker.client().images.build(path=str(project.folder), **options)
    try:
        yield image.id
    finally:
        docker.client().images.remove(image.id, force=True)
