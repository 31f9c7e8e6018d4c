"""`imagebuild dev`."""

import shlex
from collections.abc import Callable
from contextlib import ExitStack, suppress
from dataclasses import KW_ONLY, dataclass, replace
from typing import Annotated

from imagebuild.commands import requests
from imagebuild.commands.command import Answer, Caller, Command
from imagebuild.commands.compiling import Jobs, OneBuild
from imagebuild.commands.options import Argument, Option, Texts, texts
from imagebuild.developing.loop import EditLoop
from imagebuild.developing.notes import LockAndMemory
from imagebuild.errors import RecipeError, UsageError
from imagebuild.executor.executor import BuildOptions
from imagebuild.pins.locks import KeptPins
from imagebuild.pins.resolver import PinResolver
from imagebuild.pins.target import Locks, Target
from imagebuild.pipeline import step_shell, wiring
from imagebuild.pipeline.loading import Loaded
from imagebuild.recipe.stack import Stack
from imagebuild.sources.kinds.path import LocalSource
from imagebuild.tasks import TaskLog


@dataclass(frozen=True)
class DevRequest(OneBuild):
    """It keeps the component's build tree, and compiles only what you edited. Its dependants are
    not compiled again. The output and the exit status are the command's.

    Examples:
      imagebuild dev v25.11-ainic ucx --source ucx=../ucx -- ucx_info -d
      imagebuild dev v25.11-ainic rccl --source rccl=../rccl
    """

    recipe: requests.OneRecipe
    component: Annotated[str, Argument("The component that you are editing.", "COMPONENT")]
    command: Annotated[Texts, Argument("After --. By default, a shell.", "COMMAND")] = None
    _: KW_ONLY
    fresh: Annotated[bool, Option("Compile all of it again, in a new tree.")] = False
    jobs: Jobs = None
    privileged: Annotated[bool, Option("Run the command in a privileged container.")] = False


def run(request: DevRequest, caller: Caller) -> Answer[Callable[[], int]]:
    """Compile the edits. The result is a function that runs the command with them."""
    loaded = request.load(caller, request.recipe)
    stack, typed = loaded.only_stack(), request.typed()
    source = _folder_of(stack, request.component)
    services = wiring.services(
        caller.emit, typed.source_dirs, network=request.network, offline=request.offline
    )
    written = _as_written(request, loaded)
    [recipe] = loaded.recipes
    memory = services.host.state_file(f"pins of {recipe.path.resolve()}")
    locks: Locks = LockAndMemory(loaded.project, recipe, memory=memory)
    if typed.pins:
        locks = KeptPins.of(loaded.project, typed.pins, stack.name)
    loop = EditLoop(
        request.component,
        source,
        Target(stack, locks),
        Target(written, locks),
        PinResolver(services, locked=bool(typed.pins), offline=request.offline),
        BuildOptions(
            jobs=request.jobs, cache=request.shared_cache(services), offline=request.offline
        ),
        TaskLog(services, stack.name),
    )
    with ExitStack() as cleanup:
        image, volumes = loop.prepare(cleanup, fresh=request.fresh)
        script = f"exec -- {shlex.join(texts(request.command) or ['bash'])}"
        job = step_shell.with_devices(script, stack, services, privileged=request.privileged)
        after_command = cleanup.pop_all()

    def run_command() -> int:
        with after_command:
            return services.engine.interact(image, job, volumes)

    return Answer(run_command)


def _folder_of(stack: Stack, name: str) -> LocalSource:
    """Return the folder in which the component is being edited."""
    stack.require_compiled(name)
    source = stack.components[name].source
    if not isinstance(source, LocalSource) or source.is_archive:
        remedy = f"Add --source {name}=DIR, with the folder that you edit."
        raise UsageError(f"the source of {name} is not a folder on this machine", remedy=remedy)
    return source


def _as_written(request: DevRequest, loaded: Loaded) -> Stack:
    """Return the stack with the component's own source, if the recipe gives it one."""
    name, overrides = request.component, request.overrides
    others = {each: path for each, path in overrides.sources.items() if each != name}
    if name in overrides.sources:
        with suppress(RecipeError):  # The recipe is whole only with --source.
            recipe = loaded.project.load(str(request.recipe), replace(overrides, sources=others))
            if recipe.stacks[0].components[name].source:
                return recipe.stacks[0]
    return loaded.only_stack()


dev = Command(DevRequest, run)
