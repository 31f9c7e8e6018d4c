"""Putting a project, the adapters and a workflow together."""

import os
import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from pathlib import Path

from imagebuild.adapters import git
from imagebuild.adapters.cosign import Cosign
from imagebuild.adapters.docker_sdk.connection import is_remote
from imagebuild.adapters.docker_sdk.engine import Builder, DockerEngine
from imagebuild.adapters.host import Machine, default_home
from imagebuild.adapters.registry import Registries
from imagebuild.adapters.store import Store
from imagebuild.cli import progress
from imagebuild.cli.loading import Loaded
from imagebuild.core.tags import Destination, parse_repository
from imagebuild.errors import UsageError
from imagebuild.ports import Locks, Ports, Target
from imagebuild.project import launchers
from imagebuild.project.locks import KEPT, KeptPins, LockFile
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
    sign: str | None = None,
) -> Iterator[Ports]:
    """The real world, with progress shown for as long as the context lasts."""
    home = default_home()
    with progress.shown() as emit:
        engine = DockerEngine(emit, network, builder)
        store = Store(home, [path.expanduser() for path in source_dirs or ()], emit, offline)
        signer = None if sign is None else Cosign.with_key(sign, home, engine.is_insecure)
        yield Ports(
            engine,
            Registries(emit, engine.is_insecure),
            store,
            Machine(home, evidence, is_remote()),
            emit,
            signer,
        )


def targets(
    project: Project, recipes: Iterable[Recipe], *, writable: bool, pins: Path | None = None
) -> list[Target]:
    def locks(recipe: Recipe, stack: str) -> Locks:
        if pins is None:
            return LockFile(project, recipe, writable)
        return KeptPins(project, pins / stack / KEPT if pins.is_dir() else pins)

    return [Target(stack, locks(each, stack.name)) for each in recipes for stack in each.stacks]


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


def destination(
    repository: str | None, tags: Sequence[str] | None, folder: Path, *, if_changed: bool = False
) -> Destination:
    today = time.strftime("%Y%m%d", time.gmtime())
    return Destination(
        repository, tags or (), os.environ, today, partial(git.head, folder), if_changed
    )


def site(launcher: str | None, *, privileged: bool) -> Site:
    return Site(privileged, launchers.find(launcher) if launcher else None)


def cache(repository: str | None, ports: Ports, *, read_only: bool = True) -> Cache | None:
    return Cache(parse_repository(repository, "--cache"), read_only, ports) if repository else None
