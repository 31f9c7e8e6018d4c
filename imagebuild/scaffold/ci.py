"""The files of a project's pipelines, from the templates in ci/."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from imagebuild import resources
from imagebuild.errors import Problem, UsageError, suggestion
from imagebuild.host import disk
from imagebuild.scaffold import ci_package

SYSTEMS = {"github": "GitHub", "gitlab": "GitLab"}

_TEMPLATES = resources.DATA / "ci"
_SCRIPTS = ("audit.sh", "install.sh", "propose.sh")
_ACTIONLINT_FILE = Path(".github/actionlint.yaml")
_GITLAB_FILE = Path(".gitlab-ci.yml")
_GITLAB_INCLUDED = Path(".gitlab/imagebuild/pipeline.yml")
_GITLAB_SIGNATURE = b"Written by `imagebuild init`"


@dataclass(frozen=True)
class Pipelines:
    files: dict[Path, bytes]
    """The files that the project does not have yet."""
    next_steps: Sequence[str] = ()
    warnings: Sequence[Problem] = ()


def pipelines(system: str, package: str | None) -> Pipelines:
    """Return what the project lacks of its pipelines. Raise UsageError if a file is in the way."""
    if system not in SYSTEMS:
        message = f"there are no pipelines for '{system}'"
        raise UsageError(message, where="--ci", remedy=suggestion(system.lower(), SYSTEMS))
    files = _github_files() if system == "github" else _gitlab_files()
    warnings = list(_warnings_if_not_found(files))
    folder = Path(f".{system}/imagebuild")
    files |= {folder / name: (_TEMPLATES / name).read_bytes() for name in _SCRIPTS}

    requirements = folder / "requirements.txt"
    if package is not None or not requirements.exists():
        source = ci_package.of_this_installation() if package is None else package.strip()
        files |= ci_package.files(source, requirements)
        if source is None:
            message = "the pipelines do not know yet where to install imagebuild from"
            remedy = "Add a line to this file, as its comment says. Until then, every job fails."
            warnings.append(Problem(message, str(requirements), remedy))
    next_steps = [
        "The pipelines build only what is locked: run `imagebuild lock --all`, and commit it all.",
        f"In {SYSTEMS[system]}, set IMAGEBUILD_REPOSITORY and the registry's credentials, and add"
        " runners for builder, rocm and rocm-untrusted. See docs/ci.md in imagebuild's manual.",
    ]
    return Pipelines(_missing(files), next_steps, warnings)


def _github_files() -> dict[Path, bytes]:
    templates = _TEMPLATES / "github"
    files = {
        Path(".github", path.relative_to(templates)): path.read_bytes()
        for path in disk.walk(templates)
        if path.is_file()
    }
    if _ACTIONLINT_FILE.exists():  # No job needs it, so the project's own is not in the way.
        del files[_ACTIONLINT_FILE]
    return files


def _gitlab_files() -> dict[Path, bytes]:
    """Return the pipeline as .gitlab-ci.yml, or as a file to include if the project has its own."""
    has_own = _GITLAB_FILE.is_file() and _GITLAB_SIGNATURE not in _GITLAB_FILE.read_bytes()
    path = _GITLAB_INCLUDED if has_own else _GITLAB_FILE
    return {path: (_TEMPLATES / "gitlab" / "pipeline.yml").read_bytes()}


def _warnings_if_not_found(files: dict[Path, bytes]) -> Iterator[Problem]:
    """Yield a warning for each reason why the CI system would not find these files."""
    if _GITLAB_INCLUDED in files and bytes(_GITLAB_INCLUDED) not in _GITLAB_FILE.read_bytes():
        yield Problem(
            "the project has a pipeline of its own, which was left as it is",
            str(_GITLAB_FILE),
            f"Add `include: {_GITLAB_INCLUDED}` to it, and keep the stages build, test and deploy."
            " To roll back or bump, declare its inputs there too, and pass them on.",
        )
    here = Path.cwd()
    top = next((folder for folder in (here, *here.parents) if (folder / ".git").exists()), here)
    if top != here:
        message = "pipelines are found only at the top of a repository, and this folder is below it"
        yield Problem(message, remedy=f"Move the project to {top}, or give it its own repository.")


def _missing(files: dict[Path, bytes]) -> dict[Path, bytes]:
    """Return the files that do not exist. Raise UsageError if one does, with other content."""
    existing = [path for path in files if path.exists() or path.is_symlink()]
    remedy = "Rename or remove it, and run this again. Nothing was written."
    problems = [
        Problem(f"{path} is there already, with other content", remedy=remedy)
        for path in existing
        if not _holds(path, files[path])
    ]
    if problems:
        raise UsageError.of(problems)
    return {path: content for path, content in files.items() if path not in existing}


def _holds(path: Path, content: bytes) -> bool:
    """Compare a file with `content`, whichever line ends git has given it."""
    return path.is_file() and path.read_bytes().splitlines() == content.splitlines()
