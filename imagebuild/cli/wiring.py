"""Putting a project, the adapters and a workflow together."""

import os
import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from pathlib import Path

from imagebuild import _compat
from imagebuild.checks import launchers
from imagebuild.checks.checker import CheckOptions
from imagebuild.cli import progress
from imagebuild.cli.loading import Loaded
from imagebuild.engine.connection import is_remote
from imagebuild.engine.docker_engine import Builder, DockerEngine
from imagebuild.errors import UsageError
from imagebuild.executor.cache import Cache
from imagebuild.host.machine import Machine, default_home
from imagebuild.oci.cosign import Cosign
from imagebuild.oci.reference import parse_repository
from imagebuild.oci.registry import Registries
from imagebuild.pins.locks import KEPT, KeptPins, LockFile
from imagebuild.pins.target import Locks, Target
from imagebuild.recipe.loading.project import Project, Recipe
from imagebuild.recipe.tags import Destination
from imagebuild.services import Services
from imagebuild.sources import git
from imagebuild.sources.store import Store
from imagebuild.tasks import TaskLog


@contextmanager
def services(
    source_dirs: Sequence[Path] | None = None,
    *,
    network: str | None = None,
    offline: bool = False,
    evidence: Path | None = None,
    builder: Builder | None = None,
    sign: str | None = None,
) -> Iterator[Services]:
    """The real world, with progress shown for as long as the context lasts."""
    home = default_home()
    with progress.shown() as emit:
        engine = DockerEngine(emit, network, builder)
        store = Store(home, [path.expanduser() for path in source_dirs or ()], emit, offline)
        signer = None if sign is None else Cosign.with_key(sign, home, engine.is_insecure)
        yield Services(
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
    project: Project, loaded: Loaded, services: Services, *, only_one: bool
) -> list[tuple[Target, TaskLog]]:
    """The variants of one recipe, for commands that leave its lock alone."""
    found = targets(project, loaded.recipes, writable=False)
    if only_one and found[1:]:
        names = ", ".join(target.stack.name for target in found)
        raise UsageError(
            "one image cannot be all the variants of a matrix", remedy=f"Name one: {names}."
        )
    return [(target, TaskLog(services, target.stack.name, len(found) > 1)) for target in found]


def destination(
    repository: str | None, tags: Sequence[str] | None, folder: Path, *, if_changed: bool = False
) -> Destination:
    today = time.strftime("%Y%m%d", time.gmtime())
    return Destination(
        repository, tags or (), os.environ, today, partial(git.head, folder), if_changed
    )


def check_options(launcher: str | None, *, privileged: bool) -> CheckOptions:
    return CheckOptions(privileged, launchers.find(launcher) if launcher else None)


def cache(repository: str | None, services: Services, *, read_only: bool = True) -> Cache | None:
    return (
        Cache(parse_repository(repository, "--cache"), read_only, services) if repository else None
    )


_compat.serve_old_names(__name__)
