"""Rendering the launcher script that starts a fabric check across nodes."""

import math

from jinja2 import TemplateError

from imagebuild import resources
from imagebuild.engine.job_command import MAX_FILE_BYTES, as_command, fits_a_command
from imagebuild.errors import UsageError
from imagebuild.host.job import Job
from imagebuild.recipe.catalog_types import Script
from imagebuild.text.quoting import Code, template


def script(launcher: Script, job: Job, image: str) -> str:
    """Fill in the launcher's template, and return a bash script to run on this machine."""
    if not fits_a_command(job):
        raise UsageError(
            f"the files of a fabric check are larger than the limit of {MAX_FILE_BYTES >> 10} KiB",
            remedy="Install the large ones into the image, in the component's `build`.",
        )
    values = {
        "image": image,
        "nodes": job.env.get("OPTION_NODES", "2"),
        "minutes": math.ceil(job.timeout / 60),
        "command": as_command(job),
        "slurm": Code(resources.script("slurm-job.sh").decode()),
    }
    try:
        return template(launcher.text).render(values)
    except TemplateError as error:
        remedy = f"It may use: {', '.join(values)}."
        raise UsageError(
            f"the launcher's template is invalid: {error.message}",
            where=launcher.file,
            remedy=remedy,
        ) from None
