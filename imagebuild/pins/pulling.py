"""Getting a pinned base into the engine."""

from threading import Event

from imagebuild.engine.engine import Engine
from imagebuild.engine.types import Image
from imagebuild.errors import EngineError, Interrupted
from imagebuild.recipe.stack import Base
from imagebuild.tasks import TaskLog


def in_engine(base: Base, pin: str, engine: Engine) -> Image | None:
    """Return the engine's image of the pinned base, or None if it has none."""
    return engine.image(str(base.image.at(pin))) or engine.image(pin)


def pulled(
    base: Base, pin: str, tasks: TaskLog, *, offline: bool, given_up: Event | None = None
) -> Image:
    """Return the engine's image of the pinned base. Pull it if it is missing, unless `offline`.

    Another thread can set `given_up`, to end this pull and none of the engine's other work.
    """
    engine = tasks.services.engine
    pinned = base.image.at(pin)
    image = in_engine(base, pin, engine)
    if image is None and not offline:
        engine.require_builder(None)  # A base may take an hour to pull.
        with tasks.start("pull", str(pinned)) as task:

            def output(text: str) -> None:
                if given_up and given_up.is_set():
                    raise Interrupted("interrupted")
                task.output(text)

            engine.pull(pinned, output, base.platform)
        image = engine.image(str(pinned))
    if image is None:
        remedy = "Run `imagebuild fetch`, or leave out --offline."
        raise EngineError(f"the base {pinned} is not in the engine", remedy=remedy)
    return image
