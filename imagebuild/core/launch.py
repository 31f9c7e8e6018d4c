"""A job as one command: for a scheduler to take to a node, or for a person to run again."""

import math
import shlex

from jinja2 import TemplateError

from imagebuild.core.quoting import template
from imagebuild.errors import UsageError
from imagebuild.model.catalog import Script
from imagebuild.model.job import Job


def script(launcher: Script, job: Job, image: str) -> str:
    """The launcher's template, filled in. It is bash, and runs on this machine."""
    values = {
        "image": image,
        "nodes": job.env.get("OPTION_NODES", "2"),
        "minutes": math.ceil(job.timeout / 60),
        "command": command(job),
    }
    try:
        return template(launcher.text).render(values)
    except TemplateError as error:
        remedy = f"It may use: {', '.join(values)}."
        raise UsageError(
            f"the launcher fails: {error.message}", where=launcher.file, remedy=remedy
        ) from None


def command(job: Job) -> list[str]:
    """It brings the job's variables and files with it."""
    lines = [f"export {name}={shlex.quote(text)}" for name, text in job.env.items()]
    lines.append("FILES=$(mktemp -d); export FILES")
    for name, content in job.files.items():
        text = shlex.quote(content.decode(errors="replace"))
        lines.append(f'printf %s {text} >"$FILES"/{shlex.quote(name)}')
    return ["bash", "-euo", "pipefail", "-c", "\n".join([*lines, job.script.decode()])]
