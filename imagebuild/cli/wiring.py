"""Putting a project, the adapters and a workflow together."""

import os
import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from pathlib import Path

from imagebuild.adapters import git
from imagebuild.adapters.docker_sdk.connection import is_remote
from imagebuild.adapters.docker_sdk.engine import Builder, DockerEngine
from imagebuild.adapters.host import Machine, default_home
from imagebuild.adapters.registry import Registries
from imagebuild.adapters.store import Store
from imagebuild.cli import progress
from imagebuild.cli.loading import Loaded
from imagebuild.core.tags import Destination, parse_repository
from imagebuild.errors import UsageError
from imagebuild.ports import Ports, Target
from imagebuild.project import launchers
from imagebuild.project.locks import LockFile
from imagebuild.project.recipes import Project, Recipe
from imagebuild.workflows.caching import Cache
from imagebuild.workflows.checking import Site
from imagebuild.workflows.tasks import Tasks


@contextmanager
def ports(
    source_dirs: Sequence[Path] | None = None,
    *,
    network: str | None = None,
    offline: bool = False,
    evidence: Path | None = None,
    builder: Builder | None = None,
) -> Iterator[Ports]:
    """The real world, with progress shown for as long as the context lasts."""
    home = default_home()
    with progress.shown() as emit:
        engine = DockerEngine(emit, network, builder)
        store = Store(home, [path.expanduser() for path in source_dirs or ()], emit, offline)
        yield Ports(
            engine,
            Registries(emit, engine.is_insecure),
            store,
            Machine(home, evidence, is_remote()),
            emit,
        )


def targets(project: Project, recipes: Iterable[Recipe], *, writable: bool) -> list[Target]:
    return [
        Target(stack, LockFile(project, recipe, writable))
        for recipe in recipes
        for stack in recipe.stacks
    ]


def each(
    project: Project, loaded: Loaded, ports: Ports, *, only_one: bool
) -> list[tuple[Target, Tasks]]:
    """The variants of one recipe, for commands that leave its lock alone."""
    found = targets(project, loaded.recipes, writable=False)
    if only_one and found[1:]:
        names = ", ".join(target.stack.name for target in found)
        raise UsageError(
            "one image cannot be all the variants of a matrix", remedy=f"Name one: {names}."
        )
    return [(target, Tasks(ports, target.stack.name, len(found) > 1)) for target in found]


def destination(repository: str | None, tags: Sequence[str] | None, folder: Path) -> Destination:
    today = time.strftime("%Y%m%d", time.gmtime())
    return Destination(repository, tags or (), os.environ, today, partial(git.head, folder))


def site(launcher: str | None, *, privileged: bool) -> Site:
    return Site(privileged, launchers.find(launcher) if launcher else None)


def cache(repository: str | None, ports: Ports, *, read_only: bool = True) -> Cache | None:
    return Cache(parse_repository(repository, "--cache"), read_only, ports) if repository else None
