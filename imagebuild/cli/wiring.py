"""Putting a project, the adapters and a workflow together."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from imagebuild.adapters.docker_sdk.engine import DockerEngine
from imagebuild.adapters.host import Machine, default_home
from imagebuild.adapters.registry import Registries
from imagebuild.adapters.store import Store
from imagebuild.cli import progress
from imagebuild.ports import Ports
from imagebuild.project.locks import LockFile
from imagebuild.project.recipes import Project, Recipe
from imagebuild.workflows.pinning import Target


@contextmanager
def ports(
    source_dirs: Sequence[Path] | None = None,
    *,
    network: str | None = None,
    offline: bool = False,
    evidence: Path | None = None,
) -> Iterator[Ports]:
    """The real world, with progress shown for as long as the context lasts."""
    home = default_home()
    with progress.shown() as emit:
        engine = DockerEngine(emit, network)
        store = Store(home, [path.expanduser() for path in source_dirs or ()], emit, offline)
        yield Ports(
            engine, Registries(emit, engine.is_insecure), store, Machine(home, evidence), emit
        )


def targets(project: Project, recipes: Iterable[Recipe], *, writable: bool) -> list[Target]:
    return [
        Target(stack, LockFile(project, recipe, writable))
        for recipe in recipes
        for stack in recipe.stacks
    ]
