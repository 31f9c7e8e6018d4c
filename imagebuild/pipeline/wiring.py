"""Turn a command's options into the objects that the packages below work with."""

import os
import time
from collections.abc import Iterable, Sequence
from functools import partial
from pathlib import Path

from imagebuild.checks import launchers
from imagebuild.checks.checker import CheckOptions
from imagebuild.engine.connection import is_remote
from imagebuild.engine.engine import Builder, Engine
from imagebuild.events import Emit
from imagebuild.fetching.fetcher import Fetcher
from imagebuild.host.home import default_home, variable_for
from imagebuild.host.machine import Machine
from imagebuild.oci.cosign import Cosign
from imagebuild.oci.registry import Registry
from imagebuild.pins.locks import KeptPins, LockFile
from imagebuild.pins.resolver import PinResolver
from imagebuild.pins.target import Locks, Target
from imagebuild.pipeline import stand_ins
from imagebuild.pipeline.loading import Loaded, require_one_variant
from imagebuild.pipeline.typed_options import TypedOptions
from imagebuild.recipe.loading.project import Project, Recipe
from imagebuild.recipe.stack import Stack
from imagebuild.recipe.tags import Destination
from imagebuild.release.checkout import Checkout
from imagebuild.services import Services
from imagebuild.sources import git
from imagebuild.tasks import TaskLog
from imagebuild.update import privacy


class _MachineWithoutArguments(Machine):
    """Keeps the command line of a program that uses the API, and its secrets, out of evidence."""

    @property
    def arguments(self) -> Sequence[str]:
        return ()


def services(
    emit: Emit,
    source_dirs: Sequence[Path] | None = None,
    *,
    network: str | None = None,
    offline: bool = False,
    evidence: Path | None = None,
    builder: Builder | None = None,
    sign: str | None = None,
    via_api: bool = False,
) -> Services:
    """Return the engine, registries, source store and host."""
    home = default_home()
    # `lock` has no --network, but may run apt in the base.
    engine = Engine(emit, network or os.environ.get(variable_for("network")) or None, builder)
    store = Fetcher(home, [path.expanduser() for path in source_dirs or ()], emit, offline)
    signer = None if sign is None else Cosign.with_key(sign, home, engine.is_insecure)
    machine = _MachineWithoutArguments if via_api else Machine
    host = machine(home, evidence, is_remote())
    return Services(engine, Registry(emit, engine.is_insecure), store, host, emit, signer)


def targets(
    project: Project,
    recipes: Iterable[Recipe],
    *,
    writable: bool,
    pins: Path | None = None,
    for_cache: bool = False,
) -> list[Target]:
    """Pair each stack with its recipe's lock, or with the pins that --pins names.

    `for_cache` says that compiles may be uploaded, so git is asked which local files are private.
    """

    def as_built(recipe: Recipe, stack: Stack) -> Stack:
        stack = stand_ins.without_exact_copies(stack, project, recipe)
        return privacy.marked(project, stack) if for_cache else stack

    def locks(recipe: Recipe, stack: str) -> Locks:
        return KeptPins.of(project, pins, stack) if pins else LockFile(project, recipe, writable)

    return [
        Target(as_built(each, stack), locks(each, stack.name))
        for each in recipes
        for stack in each.stacks
    ]


def variants(
    loaded: Loaded,
    services: Services,
    *,
    only_one: bool,
    pins: Path | None = None,
) -> list[tuple[Target, TaskLog]]:
    """Return each variant of one recipe, with a read-only lock and a log for its tasks."""
    if only_one:
        require_one_variant(loaded.stacks)
    found = targets(loaded.project, loaded.recipes, writable=False, pins=pins)
    return [(target, TaskLog(services, target.stack.name, len(found) > 1)) for target in found]


def destination(
    repository: str | None, tags: Sequence[str] | None, folder: Path, *, if_changed: bool = False
) -> Destination:
    """Return where to publish, with today's date and the project's commit for tag templates."""
    today = time.strftime("%Y%m%d", time.gmtime())
    return Destination(
        repository, tags or (), os.environ, today, partial(git.head, folder), if_changed
    )


def checkouts(
    loaded: Loaded,
    found: Iterable[Target],
    typed: TypedOptions,
    resolver: PinResolver,
    *,
    is_building: bool = False,
) -> dict[str, Checkout]:
    """Return the files and options that each target comes from, by the name of its stack."""
    paths = {each.name: each.path for each in loaded.recipes}
    options = typed.for_the_record()
    return {
        each.stack.name: Checkout(
            loaded.project, paths[each.stack.recipe], each, options, resolver, is_building
        )
        for each in found
    }


def check_options(launcher: str | None, privileged: bool) -> CheckOptions:
    """Return the options for running checks, with the launcher's template read."""
    return CheckOptions(privileged, launchers.find(launcher) if launcher else None)
