"""Arguments and options that several commands take."""

from pathlib import Path
from typing import Annotated, Literal

from typer import Argument, Context, Option

from imagebuild.commands import options
from imagebuild.commands.options import VARIABLES

RECIPES = options.RECIPES
DOCKERFILES = options.DOCKERFILES


def recipe_names(ctx: Context, incomplete: str) -> list[str]:
    """Return the recipe names that complete a word, for shell completion."""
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
Folder = Annotated[
    Path, Option("--recipes", metavar="DIR", help="The folder that holds the recipes.")
]
Json = Annotated[bool, Option("--json", help="Print one JSON document, on failure too.")]
Settings = Annotated[
    list[str] | None,
    Option("--set", metavar="PATH=VALUE", help="Override a recipe value for this run. Repeatable."),
]
Sources = Annotated[
    list[str] | None,
    Option(
        "--source",
        metavar="NAME=PATH",
        help="Take a component's source from a local directory or archive. Repeatable.",
    ),
]
SourceDirs = Annotated[
    list[Path] | None,
    Option(
        "--source-dir",
        metavar="DIR",
        envvar=VARIABLES["source_dir"],
        help="A folder in which to look for private archives. Repeatable.",
    ),
]
Locked = Annotated[bool, Option("--locked", help="Fail if the lock lacks a pin.")]
Offline = Annotated[
    bool, Option("--offline", help="Use only the sources and images that are on this machine.")
]
Network = Annotated[
    str | None,
    Option(
        metavar="NAME",
        envvar=VARIABLES["network"],
        help="The Docker network for builds and checks, such as host.",
    ),
]
Repository = Annotated[
    str | None,
    Option(
        metavar="REPO",
        envvar=VARIABLES["repository"],
        help="The registry repository for images, instead of the recipe's.",
    ),
]
Tags = Annotated[
    list[str] | None,
    Option("--tag", metavar="TAG", help="A release tag, instead of the recipe's. Repeatable."),
]
AllowSkip = Annotated[
    list[str] | None,
    Option(metavar="TIER", help="Accept skipped checks of this tier: gpu or fabric. Repeatable."),
]
Sign = Annotated[
    str | None,
    Option(
        metavar="KEY", help="Sign the release with cosign: a key file, env://NAME or a KMS URI."
    ),
]
ChangedSince = Annotated[
    str | None,
    Option(metavar="REV", help="Only the recipes that this branch has changed since it left REV."),
]
KeptPins = Annotated[
    Path | None,
    Option(
        "--pins",
        metavar="PATH",
        help="Use the pins in the evidence of a `build --refresh`, instead of the locks.",
    ),
]
Output = Annotated[
    Path, Option("--output", metavar="DIR", help="The folder for rendered Dockerfiles.")
]

Cache = Annotated[
    str | None,
    Option(
        metavar="REPO",
        envvar=VARIABLES["cache"],
        help="Share compiled components through this registry repository.",
    ),
]
CacheReadOnly = Annotated[
    bool, Option("--cache-read-only", help="Read from --cache, but upload nothing to it.")
]
Ccache = Annotated[
    bool | None,
    Option(
        "--ccache/--no-ccache",
        help="Use a compiler cache. It is on by default with --cache.",
        show_default=False,
    ),
]
Parallel = Annotated[
    int | None, Option(min=1, metavar="N", help="How many steps to build at once.")
]
Jobs = Annotated[int | None, Option(min=1, metavar="N", help="Compile jobs in each step ($JOBS).")]
Builder = Annotated[
    Literal["buildkit", "classic", "buildx", "sdk"] | None,
    Option(
        metavar="NAME",
        envvar=VARIABLES["builder"],
        help="buildkit, classic (also called sdk) or buildx. By default buildkit, if it can.",
    ),
]
DryRun = Annotated[bool, Option("--dry-run", help="Say what would be done, and do nothing.")]
Launcher = Annotated[
    str | None,
    Option(
        metavar="NAME|FILE",
        envvar=VARIABLES["launcher"],
        help="How to start fabric checks across nodes: slurm (with Docker), pyxis, apptainer, "
        "mpijob, or your own template file.",
    ),
]
Privileged = Annotated[
    bool, Option("--privileged", help="Run GPU checks in a privileged container.")
]
Evidence = Annotated[
    Path | None,
    Option(metavar="DIR", envvar=VARIABLES["evidence"], help="The folder for logs and reports."),
]
