"""Arguments and options that several commands take."""

import re
from pathlib import Path
from typing import Annotated

from typer import Argument, Context, Option

from imagebuild.errors import UsageError, suggestion
from imagebuild.results.tier import TIERS, Tier

RECIPES = Path("recipes")
DOCKERFILES = Path("dockerfiles")


def recipe_names(ctx: Context, incomplete: str) -> list[str]:
    from imagebuild.recipe.loading.project import Project

    names = Project(Path(ctx.params.get("folder") or RECIPES)).available()
    return [name for name in names if name.startswith(incomplete)]


_NAMED = "A recipe's name or path, or the name of a matrix variant."
OneRecipe = Annotated[str, Argument(metavar="RECIPE", help=_NAMED, autocompletion=recipe_names)]
Recipes = Annotated[
    list[str] | None,
    Argument(metavar="[RECIPE]...", help=_NAMED, autocompletion=recipe_names, show_default=False),
]
All = Annotated[
    bool, Option("--all", help="Every recipe of the project; if it has none, the shipped ones.")
]
Folder = Annotated[Path, Option("--recipes", metavar="DIR", help="Where the recipes are.")]
Json = Annotated[bool, Option("--json", help="Print one JSON document, on failure too.")]
Settings = Annotated[
    list[str] | None,
    Option("--set", metavar="PATH=VALUE", help="Override a value for this run. Repeatable."),
]
Sources = Annotated[
    list[str] | None,
    Option("--source", metavar="NAME=PATH", help="Take a source from a directory or an archive."),
]
SourceDirs = Annotated[
    list[Path] | None,
    Option(
        "--source-dir",
        metavar="DIR",
        envvar="IMAGEBUILD_SOURCE_DIR",
        help="Where private archives are. Repeatable.",
    ),
]
Locked = Annotated[bool, Option("--locked", help="Fail if the lock lacks a pin.")]
Offline = Annotated[bool, Option("--offline", help="Take sources only from this machine.")]
Network = Annotated[
    str | None,
    Option(metavar="NAME", envvar="IMAGEBUILD_NETWORK", help="The engine's network, such as host."),
]
Repository = Annotated[
    str | None,
    Option(metavar="REPO", envvar="IMAGEBUILD_REPOSITORY", help="Where images are published."),
]
Tags = Annotated[
    list[str] | None,
    Option("--tag", metavar="TAG", help="A release tag, in place of the recipe's. Repeatable."),
]
AllowSkip = Annotated[
    list[str] | None,
    Option(metavar="TIER", help="Publish although gpu or fabric checks were skipped."),
]
Sign = Annotated[
    str | None,
    Option(metavar="KEY", help="Sign the release with cosign: a key's file, env://NAME or a KMS."),
]
ChangedSince = Annotated[
    str | None,
    Option(metavar="REV", help="Only the recipes that this branch has changed since it left REV."),
]
KeptPins = Annotated[
    Path | None,
    Option("--pins", metavar="PATH", help="In place of the locks: the evidence of a --refresh."),
]
Output = Annotated[Path, Option("--output", metavar="DIR", help="Where Dockerfiles are rendered.")]

Cache = Annotated[
    str | None,
    Option(
        metavar="REPO",
        envvar="IMAGEBUILD_CACHE",
        help="Share compiled components through a registry.",
    ),
]
DryRun = Annotated[bool, Option("--dry-run", help="Say what would be done, and do nothing.")]
Launcher = Annotated[
    str | None,
    Option(
        metavar="NAME|FILE",
        envvar="IMAGEBUILD_LAUNCHER",
        help="What starts fabric checks across nodes: slurm, or a template of your own.",
    ),
]
Privileged = Annotated[
    bool, Option("--privileged", help="Run GPU checks in a privileged container.")
]
Evidence = Annotated[
    Path | None,
    Option(metavar="DIR", envvar="IMAGEBUILD_EVIDENCE", help="Where to put logs and reports."),
]


def at_most_one(**given: object) -> None:
    if all(given.values()):
        raise UsageError(f"give {' or '.join(f'--{name}' for name in given)}, and not both")


def tiers(
    typed: list[str] | None, option: str, known: tuple[Tier, ...] = TIERS
) -> tuple[Tier, ...]:
    names = {name for each in typed or () for name in each.split(",")}
    for name in names.difference(known):
        raise UsageError(f"{option} cannot take '{name}'", remedy=suggestion(name, known))
    return tuple(tier for tier in known if tier in names)


def skippable(typed: list[str] | None) -> tuple[Tier, ...]:
    return tiers(typed, "--allow-skip", ("gpu", "fabric"))


def size(typed: str) -> int:
    if found := re.fullmatch(r"(\d{1,19}(?:\.\d+)?) ?([KMGT]?)I?B?", typed.upper()):
        return int(float(found[1]) * 1024 ** " KMGT".index(found[2] or " "))
    raise UsageError(f"'{typed}' is not a size", remedy="Write it as 4096, 64K, 1M or 50G.")


def seconds(typed: str) -> float:
    if found := re.fullmatch(r"(\d{1,9}(?:\.\d+)?)([smhdw])|0", typed.lower()):
        unit = {"s": 1, "m": 60, "h": 3600, "d": 86400, "w": 604800}[found[2] or "s"]
        return float(found[1] or 0) * unit
    raise UsageError(f"'{typed}' is not an age", remedy="Write it as 90m, 12h, 30d or 2w.")
