"""Looking up an image that a build relies on."""

from imagebuild.engine.interface import Engine
from imagebuild.errors import EngineError


def id_of(name: str, engine: Engine) -> str:
    if image := engine.image(name):
        return image.id
    raise EngineError(f"{name} was removed during the build", remedy="Run it again.")
