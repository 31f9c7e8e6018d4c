"""The templates and helper scripts that ship with the tool."""

import json
from functools import cache
from hashlib import sha256
from pathlib import Path

from imagebuild.text.quoting import Code, template

DATA = Path(__file__).parent
"""The folder that holds catalog/, ci/, launchers/, revisions/, scripts/ and templates/."""

REVISIONS = DATA / "revisions" / "revisions.json"
"""The `sha256` of each shipped file that is in a key, and the `revision` that keys take for it.

A revision is the sha256 that the file had when what it does last changed.
"""


@cache
def script(name: str) -> bytes:
    """Return the content of a file in scripts/."""
    return (DATA / "scripts" / name).read_bytes()


def render(template_name: str, /, **values: object) -> Code:
    """Fill in a template of templates/. A value is quoted for the shell unless it is `Code`."""
    return Code(template(_template_text(template_name)).render(values))


def revision_of(content: bytes) -> str:
    """Return what stands for a file in keys: its revision if it is shipped, or else its sha256."""
    digest = sha256(content).hexdigest()
    return _revisions().get(digest, digest)


def text_at_revision(build_script: str) -> str | None:
    """Return a shipped build script as it was at its revision, if it has been edited since.

    Such a script is filled in before it is hashed, so no digest can stand for it.
    """
    earlier = REVISIONS.with_name(f"{revision_of(build_script.encode())}.txt")
    return earlier.read_text("utf-8") if earlier.is_file() else None


@cache
def _revisions() -> dict[str, str]:
    listed = json.loads(REVISIONS.read_bytes())
    return {each["sha256"]: each["revision"] for each in listed.values()}


@cache
def _template_text(name: str) -> str:
    return (DATA / "templates" / f"{name}.j2").read_text()
