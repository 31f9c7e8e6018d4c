"""The table of commands. It imports one only when that is used, so that every start is quick."""

import importlib
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from imagebuild.commands import command

if TYPE_CHECKING:  # This is how editors and mypy see the functions of the API.
    from imagebuild.commands.bisect import bisect as bisect
    from imagebuild.commands.build import build as build
    from imagebuild.commands.bump import bump as bump
    from imagebuild.commands.compare import compare as compare
    from imagebuild.commands.diff import diff as diff
    from imagebuild.commands.doctor import doctor as doctor
    from imagebuild.commands.export import export as export
    from imagebuild.commands.fetch import fetch as fetch
    from imagebuild.commands.gc import gc as gc
    from imagebuild.commands.history import history as history
    from imagebuild.commands.import_ import import_dockerfile as import_dockerfile
    from imagebuild.commands.init import init as init
    from imagebuild.commands.inspect import inspect as inspect
    from imagebuild.commands.judge import judge as judge
    from imagebuild.commands.lint import lint as lint
    from imagebuild.commands.list import list_recipes as list_recipes
    from imagebuild.commands.lock import lock as lock
    from imagebuild.commands.outdated import outdated as outdated
    from imagebuild.commands.plan import plan as plan
    from imagebuild.commands.promote import promote as promote
    from imagebuild.commands.provenance import provenance as provenance
    from imagebuild.commands.prune import prune as prune
    from imagebuild.commands.render import render as render
    from imagebuild.commands.rollback import rollback as rollback
    from imagebuild.commands.sbom import sbom as sbom
    from imagebuild.commands.schema import schema as schema
    from imagebuild.commands.show import load as load
    from imagebuild.commands.verify import verify as verify


@dataclass(frozen=True)
class Listing:
    """One command in the table. Its module has its name, with a `_` after a keyword of Python."""

    name: str
    summary: str
    python_name: str = ""
    """What the command is called in Python, if that is not `name`."""
    is_interactive: bool = False
    """Whether it takes over the terminal. It then has no --json, and no function in the API."""

    @property
    def function(self) -> str:
        return self.python_name or self.name

    def load(self) -> "command.Command[..., Any]":
        module = "import_" if self.name == "import" else self.name
        found: command.Command[..., Any] = getattr(
            importlib.import_module(f"imagebuild.commands.{module}"), self.function
        )
        found.__name__ = self.function
        return found


JOBS = {
    "Write": (
        Listing("init", "Start a project here, or add CI pipelines to it."),
        Listing("import", "Write a recipe from a Dockerfile.", "import_dockerfile"),
        Listing("lint", "Check recipes and their locks: schema, version rules, missing files."),
        Listing("bump", "Change a version in a recipe, and pin it."),
        Listing("lock", "Pin the base, sources, apt keys and pip packages."),
        Listing("render", "Write dockerfiles/NAME/, which plain `docker build` builds."),
        Listing("schema", "Print the JSON Schema of a recipe, with this project's components."),
    ),
    "Build": (
        Listing("plan", "Show what would be built or reused, and why."),
        Listing("build", "Build images and check them. Only what has changed is compiled."),
        Listing("dev", "Compile your edits of a component, and run them.", is_interactive=True),
        Listing("fetch", "Bring the sources and the base to this machine, for `build --offline`."),
        Listing("export", "Write a checked image as a file: for Apptainer, enroot, or as OCI."),
        Listing("gc", "Remove the images, caches, trees, sources and logs that imagebuild made."),
    ),
    "Release": (
        Listing("verify", "Run a candidate's checks on this machine, and store the results."),
        Listing("promote", "Move the release tags to a verified candidate, without pulling it."),
        Listing("rollback", "Move the release tags back, and withdraw the present release."),
        Listing("prune", "Delete old releases from the registry, or unused entries of the cache."),
    ),
    "Look up": (
        Listing("list", "List the project's recipes and the shipped ones.", "list_recipes"),
        Listing("show", "Print a recipe as it resolves, with the origin of each value.", "load"),
        Listing("outdated", "List newer versions, and the branches and tags that have moved."),
        Listing("diff", "Compare versions, pins and flags, and say what rebuilds."),
        Listing("history", "List releases, search what they contain, or plot their bandwidth."),
        Listing("inspect", "Show what is in a published image, and what it has passed."),
        Listing("sbom", "Print a published image's bill of materials, in CycloneDX."),
        Listing("provenance", "Print what a published image was built from, as SLSA provenance."),
    ),
    "Diagnose": (
        Listing("doctor", "Say whether this host can build and test."),
        Listing("shell", "Open a shell in a step, or in the finished image.", is_interactive=True),
        Listing("judge", "Give the verdict on an rccl-tests log or result file."),
        Listing("compare", "Compare the bandwidth of two results, size by size."),
        Listing("bisect", "Find the change that makes a check fail or costs bandwidth."),
    ),
}
COMMANDS = {each.name: each for listed in JOBS.values() for each in listed}
FUNCTIONS = {each.function: each for each in COMMANDS.values() if not each.is_interactive}
