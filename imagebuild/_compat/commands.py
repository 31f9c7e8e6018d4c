"""The functions of `cli` that printed as they worked. Their successors take `emit` instead."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from imagebuild.cli import output, progress
from imagebuild.cli.results import print_plans, print_results
from imagebuild.commands import affected, loading, outcome, wiring
from imagebuild.commands.loading import Loaded
from imagebuild.commands.options import DOCKERFILES
from imagebuild.commands.sides import find
from imagebuild.engine.docker_engine import Builder
from imagebuild.host.interface import Host
from imagebuild.recipe.loading.project import Project
from imagebuild.recipe.resolving.resolve import Overrides
from imagebuild.results.recipe_result import RecipeResult
from imagebuild.services import Services
from imagebuild.update.differences import Side


def project(folder: Path, rendered: Path = DOCKERFILES) -> Project:
    return loading.open_project(output.emit, folder, rendered)


def load(
    project: Project, names: Sequence[str] | None, every: bool, overrides: Overrides | None = None
) -> Loaded:
    return loading.load_recipes(output.emit, project, names, every, overrides)


def load_affected(
    project: Project,
    typed: Sequence[str] | None,
    every: bool,
    overrides: Overrides,
    revision: str | None,
) -> Loaded:
    return affected.load_affected(output.emit, project, typed, every, overrides, revision)


def sides(project: Project, typed: str) -> list[Side]:
    return find(output.emit, project, typed)


@contextmanager
def ports(
    source_dirs: Sequence[Path] | None = None,
    *,
    network: str | None = None,
    offline: bool = False,
    evidence: Path | None = None,
    builder: Builder | None = None,
    sign: str | None = None,
) -> Iterator[Services]:
    with progress.shown() as emit:
        yield wiring.services(
            emit,
            source_dirs,
            network=network,
            offline=offline,
            evidence=evidence,
            builder=builder,
            sign=sign,
        )


def reply(as_json: bool, loaded: Loaded, results: Sequence[RecipeResult], host: Host) -> None:
    print_results(as_json, outcome.with_evidence(output.emit, loaded, results, host))


def reply_with_plans(as_json: bool, loaded: Loaded, results: Sequence[RecipeResult]) -> None:
    print_plans(as_json, outcome.without_evidence(loaded, results))
