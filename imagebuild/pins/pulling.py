"""Getting a pinned base into the engine."""

from imagebuild.engine.types import Image
from imagebuild.errors import EngineError
from imagebuild.recipe.stack import Base
from imagebuild.tasks import TaskLog


def pulled(base: Base, pin: str, tasks: TaskLog, *, offline: bool) -> Image:
    """Return the engine's image of the pinned base. Pull it if it is missing, unless `offline`."""
    engine = tasks.services.engine
    pinned = base.image.at(pin)
    image = engine.image(str(pinned)) or engine.image(pin)
    if image is None and not offline:
        engine.require_builder(None)  # A base may take an hour to pull.
        with tasks.start("pull", str(pinned)) as task:
            engine.pull(pinned, task.output, base.platform)
        image = engine.image(str(pinned))
    if image is None:
        remedy = "Run `imagebuild fetch`, or leave out --offline."
        raise EngineError(f"the base {pinned} is not in the engine", remedy=remedy)
    return image
