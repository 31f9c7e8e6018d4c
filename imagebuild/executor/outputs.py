"""Turning the layers that one compile left into an image for each of its outputs."""

from collections.abc import Mapping

from imagebuild.errors import EngineError
from imagebuild.oci import layers
from imagebuild.oci.image_config import ImageConfig
from imagebuild.oci.names import CCACHE_STAGE
from imagebuild.services import Services


def split(
    gathered: str, names: Mapping[str, str], labels: Mapping[str, str], services: Services
) -> None:
    """Make each layer of the image `gathered` an image of its own.

    `names` gives the stage and the image name for each layer, in order. Equal files give an equal
    image, whenever and wherever they were compiled.
    """
    engine = services.engine
    empty = ImageConfig(engine.config_of(gathered).platform)
    with services.host.scratch_folder() as scratch:
        saved = engine.save_layers(gathered, scratch / "saved")
        if len(saved) != len(names):
            raise EngineError(f"BuildKit made {len(saved)} layers for {len(names)} outputs")
        for (stage, name), layer in zip(names.items(), saved, strict=True):
            config = empty
            if stage != CCACHE_STAGE:  # ccache needs its files' times, and belongs to no key.
                layer = layers.reproducible(layer.path, scratch / "layer.tar")
                config = config.with_labels(labels)
            engine.load(config.with_layer(layer.digest, f"imagebuild {stage}"), [layer], name)
