"""Turning the layers that one compile left into an image for each of its outputs."""

from collections.abc import Mapping

from imagebuild.errors import EngineError
from imagebuild.oci import layers
from imagebuild.oci.image_config import ImageConfig
from imagebuild.oci.layers import Layer, Rename
from imagebuild.oci.names import CCACHE_STAGE
from imagebuild.services import Services
from imagebuild.steps import compiler_cache


def split(
    gathered: str,
    ccache_folder: str | None,
    names: Mapping[str, str],
    labels: Mapping[str, str],
    services: Services,
) -> None:
    """Make each layer of the image `gathered` an image of its own, and the compiler cache too.

    `names` gives the stage and the image name for each layer, in order. `ccache_folder` is where
    the first layer has the compiler cache, if there is one. Equal files give an equal image,
    whenever and wherever they were compiled.
    """
    engine = services.engine
    empty = ImageConfig(engine.config_of(gathered).platform)
    stages = [stage for stage in names if stage != CCACHE_STAGE]

    def in_ccache(name: str) -> str | None:
        if ccache_folder and f"/{name}/".startswith(f"{ccache_folder}/"):
            return (compiler_cache.FOLDER + f"/{name}".removeprefix(ccache_folder)).lstrip("/")
        return None

    def in_output(name: str) -> str | None:
        return None if in_ccache(name) else name

    with services.host.scratch_folder() as scratch:

        def load(stage: str, saved: Layer, rename: Rename, config: ImageConfig) -> None:
            layer = layers.reproducible(saved.path, scratch / "layer.tar", rename)
            config = config.with_layer(layer.digest, f"imagebuild {stage}")
            engine.load(config, [layer], names[stage])

        saved = engine.save_layers(gathered, scratch / "saved")
        if len(saved) != len(stages):
            raise EngineError(f"BuildKit made {len(saved)} layers for {len(stages)} outputs")
        if ccache_folder:
            # It belongs to no key, so it has no labels. with-ccache.sh needs only old times in it.
            load(CCACHE_STAGE, saved[0], in_ccache, empty)
        for stage, layer in zip(stages, saved, strict=True):
            load(stage, layer, in_output, empty.with_labels(labels))
