"""The arguments and options that several commands take. None of these needs an engine."""

from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

from imagebuild.commands.command import Caller
from imagebuild.commands.options import (
    Argument,
    Option,
    Pairs,
    Paths,
    Request,
    StrPath,
    Texts,
    texts,
)
from imagebuild.pipeline import loading
from imagebuild.pipeline.loading import DOCKERFILES, RECIPES, Loaded
from imagebuild.recipe.loading import overrides
from imagebuild.recipe.loading.project import Project
from imagebuild.recipe.resolving.resolve import Overrides
from imagebuild.results.tier import SKIPPABLE_TIERS

_NAMED = "A recipe's name or path, or the name of a matrix variant."
OneRecipe = Annotated[StrPath, Argument(_NAMED, "RECIPE", names_a_recipe=True)]
Recipes = Annotated[Paths, Argument(_NAMED, "RECIPE", names_a_recipe=True)]
Published = Annotated[str, Argument("A release or a candidate.", "IMAGE")]

All = Annotated[bool, Option("Every recipe of the project; if it has none, the shipped ones.")]
AllowSkip = Annotated[
    Texts,
    Option(f"Accept skipped checks of this tier: {' or '.join(SKIPPABLE_TIERS)}.", "TIER"),
]
Cache = Annotated[
    str | None,
    Option("Share compiled components through this repository.", "REPO", has_variable=True),
]
ChangedSince = Annotated[
    str | None, Option("Only the recipes that this branch has changed since it left REV.", "REV")
]
Digest = Annotated[
    str | None,
    Option(
        "The candidate's digest, from the build's output; or its start, or a tag. "
        "By default, the candidate that matches the recipe and its lock.",
        "SHA256|TAG",
    ),
]
DryRun = Annotated[bool, Option("Say what would be done, and do nothing.")]
Evidence = Annotated[
    StrPath | None, Option("The folder for logs and reports.", "DIR", has_variable=True)
]
Launcher = Annotated[
    StrPath | None,
    Option(
        "How to start fabric checks across nodes: slurm (with Docker), pyxis, apptainer, mpijob, "
        "or your own template file.",
        "NAME|FILE",
        has_variable=True,
    ),
]
Locked = Annotated[bool, Option("Fail if the lock lacks a pin.")]
Network = Annotated[
    str | None,
    Option("The Docker network for builds and checks, such as host.", "NAME", has_variable=True),
]
Offline = Annotated[bool, Option("Use only the sources and images that are on this machine.")]
PinsPath = Annotated[
    StrPath | None,
    Option("Use the pins in the evidence of a `build --refresh`, instead of the locks.", "PATH"),
]
Privileged = Annotated[bool, Option("Run GPU checks in a privileged container.")]
Repository = Annotated[
    str | None,
    Option("The repository for images, instead of the recipe's.", "REPO", has_variable=True),
]
Sign = Annotated[
    StrPath | None,
    Option("Sign the release with cosign: a key file, env://NAME or a KMS URI.", "KEY"),
]
SourceDirs = Annotated[
    Paths, Option("A folder in which to look for private archives.", "DIR", has_variable=True)
]
Tags = Annotated[Texts, Option("A release tag, instead of the recipe's.", "TAG")]


@dataclass(frozen=True, kw_only=True)
class InProject(Request):
    recipes: Annotated[StrPath, Option("The folder that holds the recipes.", "DIR")] = RECIPES

    @property
    def folder(self) -> Path:
        return Path(self.recipes)

    @property
    def overrides(self) -> Overrides:
        return Overrides()

    def open_project(self, caller: Caller) -> Project:
        return loading.open_project(caller.emit, self.folder)

    def load(self, caller: Caller, names: Paths, *, every: bool = False) -> Loaded:
        """Open the project, and load the named recipes, or with `every` all of them."""
        project = self.open_project(caller)
        return loading.load_recipes(caller.emit, project, texts(names), every, self.overrides)


@dataclass(frozen=True, kw_only=True)
class WithSettings(InProject):
    set: Annotated[Pairs, Option("Override a recipe value for this run.", "PATH=VALUE")] = None

    @property
    def overrides(self) -> Overrides:
        return overrides.parse(texts(self.set), ())


@dataclass(frozen=True, kw_only=True)
class WithSources(WithSettings):
    source: Annotated[
        Pairs, Option("Take a component's source from a local directory or archive.", "NAME=PATH")
    ] = None

    @property
    def overrides(self) -> Overrides:
        return overrides.parse(texts(self.set), texts(self.source))


@dataclass(frozen=True, kw_only=True)
class WithDockerfiles(InProject):
    output: Annotated[StrPath, Option("The folder for rendered Dockerfiles.", "DIR")] = DOCKERFILES

    def open_project(self, caller: Caller) -> Project:
        return loading.open_project(caller.emit, self.folder, Path(self.output))
