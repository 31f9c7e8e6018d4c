"""Names for images that BuildKit builds on. Given an image's id, it would ask Docker Hub."""

import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace

from imagebuild.engine.connection import FAULTS, Client
from imagebuild.engine.types import Build
from imagebuild.oci.names import temporary_name

_IMAGE_ID = re.compile(r"(?m)(?<=^FROM )sha256:[0-9a-f]{64}")


@contextmanager
def in_place_of_ids(client: Client, job: Build) -> Iterator[Build]:
    """Yield the build with a temporary name wherever it has an image's id."""
    image_ids = {*_IMAGE_ID.findall(job.dockerfile), *job.images.values()}
    names = {image: temporary_name() for image in image_ids}
    try:
        with client.doing("name an image"):
            for image, name in names.items():
                client.name_image(image, name)
        yield replace(
            job,
            dockerfile=_IMAGE_ID.sub(lambda found: names[found[0]], job.dockerfile),
            images={argument: names[image] for argument, image in job.images.items()},
        )
    finally:
        for name in names.values():
            with suppress(*FAULTS):
                client.remove_image(name, noprune=True)
