"""The labels and the local image names that imagebuild uses."""

import uuid

LOCAL_REGISTRY = "imagebuild.local"
"""The made-up host of local images. It keeps a missing one from being pulled from Docker Hub."""
STEP_LABEL = "imagebuild.step"
KEY_LABEL = "imagebuild.key"
INPUTS_LABEL = "imagebuild.inputs"
REBUILDS_LABEL = "imagebuild.rebuilds"
MANIFEST_LABEL = "imagebuild.manifest"
CONTAINER_LABEL = "imagebuild.job"
CCACHE_STAGE = "image.ccache"
CCACHE_REPOSITORY = f"{LOCAL_REGISTRY}/{CCACHE_STAGE}"
TEMPORARY_REPOSITORY = f"{LOCAL_REGISTRY}/image.from"
LOG_FOLDER = "/dev/imagebuild-log"
"""Where with-log.sh finds its cache mount. Under /dev, the mount leaves no trace in the image."""


def temporary_name() -> str:
    """Return a new name for an image that is needed only while one step is built."""
    return f"{TEMPORARY_REPOSITORY}:{uuid.uuid4().hex}"
