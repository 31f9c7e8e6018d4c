"""`import`. It needs no network and no engine, and runs nothing from the Dockerfile."""

import os
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from imagebuild.errors import Problem, UsageError, suggestion
from imagebuild.events import Emit, Warned
from imagebuild.host import disk
from imagebuild.importing import translating
from imagebuild.importing.reading import stages
from imagebuild.recipe.loading.files import Disk, read_text
from imagebuild.recipe.loading.project import Project


@dataclass(frozen=True)
class Imported:
    recipe: Path
    components: dict[str, str]
    kept: list[int]
    files: list[Path]
    unused_stages: list[str]

    def as_document(self) -> dict[str, object]:
        return vars(self) | {"recipe": str(self.recipe), "files": list(map(str, self.files))}


def import_dockerfile(
    emit: Emit,
    dockerfile: Path,
    *,
    name: str,
    build_args: Sequence[str] | None,
    public_args: Sequence[str] | None = None,
    target: str | None,
    context: Path | None,
    force: bool,
    folder: Path,
) -> Imported:
    """Write the recipe `name` from a Dockerfile, and beside it what is carried over."""
    if not re.fullmatch(r"[A-Za-z0-9_][A-Za-z0-9_.-]{0,99}", name) or name == "components":
        remedy = "Use letters, digits and . _ - in it. The catalogue has the name components."
        raise UsageError(f"a recipe cannot be called '{name}'", where="--name", remedy=remedy)
    if dockerfile.is_dir():
        dockerfile /= "Dockerfile"
    context = context or dockerfile.parent
    text = read_text(Disk(), dockerfile).text
    if not context.is_dir():
        raise UsageError(f"{context} is not a directory", where="--context")
    values = _values(build_args or ())
    file = stages.read(dockerfile, text, values, target, public_args or ())
    for option, names in (("--build-arg", values), ("--public-arg", public_args or ())):
        for unknown in sorted(set(names) - file.declared.keys()):
            remedy = suggestion(unknown, file.declared)
            emit(Warned(Problem(f"the Dockerfile has no ARG {unknown}", option, remedy)))

    project = Project(folder)
    path = project.own().get(name, folder / f"{name}.yaml")
    folder.mkdir(parents=True, exist_ok=True)  # The recipe's paths lead out of it, by `..`.
    translation = translating.translate(file, context, project, path)
    _write(translation.files, dockerfile, force)
    for warning in translation.warnings:
        emit(Warned(warning))
    unused = [stage.name for stage in file.unused]
    return Imported(path, translation.components, translation.kept, [*translation.files], unused)


def _values(build_args: Sequence[str]) -> dict[str, str]:
    """Read NAME=VALUE. As with Docker, a NAME alone takes the environment's value, if any."""
    values = {}
    for name, has_value, value in (each.partition("=") for each in build_args):
        if not re.fullmatch(r"[A-Za-z_][\w.-]*", name):
            raise UsageError("it takes NAME=VALUE", where="--build-arg", remedy="Check the name.")
        if has_value or name in os.environ:
            values[name] = value if has_value else os.environ[name]
    return values


def _write(files: Mapping[Path, bytes], original: Path, force: bool) -> None:
    """Write all of the files or none, and replace one only with `force`."""
    for path in filter(Path.exists, files):
        if path.samefile(original):
            raise UsageError(f"{path} is the file to import", remedy="Choose another --name.")
        if not force:
            remedy = "Choose another --name, or add --force to replace it."
            raise UsageError(f"{path} is there already", remedy=remedy)
    with disk.all_or_nothing(files):
        for path, content in files.items():
            disk.write(path, content)
