"""Where a project's pipelines install imagebuild from, as a requirements file for pip."""

import json
import re
from importlib import metadata
from pathlib import Path
from urllib.parse import urlsplit
from urllib.request import url2pathname

from imagebuild import resources
from imagebuild.errors import UsageError
from imagebuild.text.secrets import without_credentials

_URL = re.compile(r"(git\+(https?|ssh|file)|https?)://[!-~]+")
_FILLED_IN_BY_PIP = re.compile(r"[^/@?&]*\$\{[A-Z0-9_]+\}@?")


def of_this_installation() -> str | None:
    """Return the URL or the wheel that pip installed imagebuild from, if a runner can use it."""
    installed = next(iter(metadata.distributions(name="imagebuild")), None)
    record = json.loads((installed and installed.read_text("direct_url.json")) or "{}")
    url = urlsplit(record.get("url", ""))
    if url.scheme == "file":
        path = Path(url2pathname(url.path))
        return str(path) if path.suffix == ".whl" and path.is_file() else None
    if vcs := record.get("vcs_info"):
        return f"{vcs['vcs']}+{record['url']}@{vcs['commit_id']}"
    if sha256 := record.get("archive_info", {}).get("hashes", {}).get("sha256"):
        return f"{record['url']}#sha256={sha256}"
    return None


def files(package: str | None, requirements: Path) -> dict[Path, bytes]:
    """Return the requirements file for `package`, and beside it a copy if that is a wheel."""
    comment = (resources.DATA / "ci" / "requirements.txt").read_bytes()
    if package is None:
        return {requirements: comment}
    path = Path(package)
    copies = {}
    if _URL.fullmatch(package):
        _refuse_secrets(package)
        line = package
    elif path.suffix == ".whl" and path.is_file():
        # Even a wheel in the project is copied, since git may ignore its folder.
        copy = requirements.with_name(path.name)
        copies[copy] = path.read_bytes()
        line = _as_line(copy)
    elif _is_source_in_project(path):
        line = _as_line(path.resolve().relative_to(Path.cwd()))
    else:
        raise UsageError(
            "this is no URL, no wheel, and no copy of imagebuild's source in this project",
            where="--package",
            remedy="imagebuild is not on PyPI. Give git+URL@COMMIT, or a wheel's URL or path.",
        )
    return {requirements: comment + f"{line}\n".encode(), **copies}


def _is_source_in_project(path: Path) -> bool:
    has_source = (path / "pyproject.toml").is_file() and (path / "imagebuild").is_dir()
    return has_source and path.resolve().is_relative_to(Path.cwd())


def _as_line(path: Path) -> str:
    """Return a relative path as text that pip cannot take for a package's name or an option."""
    if not re.fullmatch(r"[\w.+/-]+", str(path), re.ASCII):
        remedy = "Rename it, with only letters, digits and . _ + -"
        raise UsageError(f"pip would misread the path {path}", where="--package", remedy=remedy)
    return f"./{path}" if path.parts else "."


def _refuse_secrets(url: str) -> None:
    """Refuse a URL that must not be committed."""
    literal = _FILLED_IN_BY_PIP.sub("", url)
    if without_credentials(literal) != literal:
        remedy = "Write ${NAME} in its place, and give the jobs that variable."
        raise UsageError("the URL holds a password or a token", where="--package", remedy=remedy)
