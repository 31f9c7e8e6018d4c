"""`imagebuild shell`."""

import shlex
from collections.abc import Callable
from dataclasses import KW_ONLY, dataclass
from functools import partial
from typing import Annotated

from imagebuild.commands import requests
from imagebuild.commands.command import Answer, Caller, Command
from imagebuild.commands.compiling import OneBuild
from imagebuild.commands.options import Argument, Option
from imagebuild.pins.resolver import PinResolver
from imagebuild.pipeline import step_shell, wiring
from imagebuild.recipe.layout import FINAL


@dataclass(frozen=True)
class ShellRequest(OneBuild):
    """The shell has the step's source, its needs and its variables, and gives its own exit status.
    The step `image` is the finished image, with the host's GPUs and NICs.

    Examples:
      imagebuild shell v25.11-ainic anp
      imagebuild shell v25.11-ainic ucx -c './configure --help'
      imagebuild shell v25.11-ainic image
    """

    recipe: requests.OneRecipe
    step: Annotated[str | None, Argument("The step. By default, the one that failed.", "STEP")] = (
        None
    )
    _: KW_ONLY
    command: Annotated[
        str | None, Option("Run this bash command, and exit.", "BASH", short="-c")
    ] = None


def run(request: ShellRequest, caller: Caller) -> Answer[Callable[[], int]]:
    """Build the step up to its script. The result is a function that runs the shell there."""
    loaded = request.load(caller, request.recipe)
    stack, typed = loaded.only_stack(), request.typed()
    services = wiring.services(
        caller.emit, typed.source_dirs, network=request.network, offline=request.offline
    )
    [target] = wiring.targets(loaded.project, loaded.recipes, writable=False, pins=typed.pins)
    resolver = PinResolver(services, locked=bool(typed.pins), offline=request.offline)
    cache, arguments = request.shared_cache(services), typed.for_shell(loaded, services.host)
    if request.step == FINAL:
        image = step_shell.finished_image(target, cache, resolver, arguments[stack.name])
        script = shlex.join(["exec", "bash", *(["-c", request.command] if request.command else [])])
        job = step_shell.with_devices(script, stack, services, privileged=False)
        return Answer(partial(services.engine.interact, image, job))
    image, job = step_shell.prepare(
        target, request.step, request.command, cache, resolver, arguments[stack.name]
    )

    def run_shell() -> int:
        try:
            return services.engine.interact(image, job)
        finally:
            services.engine.remove(image)

    return Answer(run_shell)


shell = Command(ShellRequest, run)
