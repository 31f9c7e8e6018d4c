"""Looking up an image that a build relies on."""

from imagebuild.engine.engine import Engine
from imagebuild.errors import EngineError


def id_of(name: str, engine: Engine) -> str:
    """Return the id of a local image. Raise EngineError if the image is gone."""
    if image := engine.image(name):
        return image.id
    raise EngineError(f"{name} was removed during the build", remedy="Run it again.")
