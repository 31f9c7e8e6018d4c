"""`imagebuild import`."""

import os
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass
from pathlib import Path
from typing import Annotated

from imagebuild.commands import requests
from imagebuild.commands.command import Answer, Caller, Command
from imagebuild.commands.options import Argument, Option, Pairs, StrPath, Texts, texts
from imagebuild.errors import Problem, UsageError, suggestion
from imagebuild.events import Warned
from imagebuild.host import disk
from imagebuild.importing import translating
from imagebuild.importing.reading import stages
from imagebuild.importing.writing.lines import described
from imagebuild.recipe.loading.files import Disk, read_text
from imagebuild.recipe.loading.project import Project
from imagebuild.results.recipes import Imported
from imagebuild.text.table import table


@dataclass(frozen=True)
class ImportRequest(requests.InProject):
    """What it does not recognise is carried over. It runs nothing from the Dockerfile.

    Example:
      imagebuild import docker/Dockerfile --name training --build-arg UCX_VERSION=1.18.0
    """

    dockerfile: Annotated[StrPath, Argument("The file to import.", "DOCKERFILE")]
    _: KW_ONLY
    name: Annotated[str, Option("The new recipe's name.", "NAME")]
    build_arg: Annotated[Pairs, Option("The value of an ARG.", "NAME=VALUE")] = None
    public_arg: Annotated[Texts, Option("An ARG that holds no secret.", "NAME")] = None
    target: Annotated[str | None, Option("The stage to import. By default, the last.", "STAGE")] = (
        None
    )
    context: Annotated[
        StrPath | None, Option("What COPY reads. By default, the file's folder.", "DIR")
    ] = None
    force: Annotated[bool, Option("Replace a recipe of that name.")] = False


def run(request: ImportRequest, caller: Caller) -> Answer[Imported]:
    name, dockerfile, folder = request.name, Path(request.dockerfile), request.folder
    if not re.fullmatch(r"[A-Za-z0-9_][A-Za-z0-9_.-]{0,99}", name) or name == "components":
        remedy = "Use letters, digits and . _ - in it. The catalogue has the name components."
        raise UsageError(f"a recipe cannot be called '{name}'", where="--name", remedy=remedy)
    if dockerfile.is_dir():
        dockerfile /= "Dockerfile"
    context = Path(request.context or dockerfile.parent)
    text = read_text(Disk(), dockerfile).text
    if not context.is_dir():
        raise UsageError(f"{context} is not a directory", where="--context")
    arguments, public = _values(texts(request.build_arg)), texts(request.public_arg)
    file = stages.read(dockerfile, text, arguments, request.target, public)
    for option, names in (("--build-arg", arguments), ("--public-arg", public)):
        for unknown in sorted(set(names) - file.declared.keys()):
            remedy = suggestion(unknown, file.declared)
            caller.emit(Warned(Problem(f"the Dockerfile has no ARG {unknown}", option, remedy)))

    project = Project(folder)
    path = project.own().get(name, folder / f"{name}.yaml")
    folder.mkdir(parents=True, exist_ok=True)  # The recipe's paths lead out of it, by `..`.
    translation = translating.translate(file, context, project, path)
    _write(translation.files, dockerfile, request.force)
    for warning in translation.warnings:
        caller.emit(Warned(warning))
    imported = Imported(
        recipe=str(path),
        components=translation.components,
        kept=translation.kept,
        files=texts([*translation.files]),
        unused_stages=[stage.name for stage in file.unused],
    )
    next_step = f"Next, read the recipe, and run `imagebuild build {name}`."
    return Answer(imported, [*table(_rows(imported)), next_step])


def _rows(imported: Imported) -> Iterator[tuple[str, str]]:
    yield from (("recognised", f"{name} {ref}") for name, ref in imported.components.items())
    yield "carried over", described(imported.kept) if imported.kept else "nothing"
    if imported.unused_stages:
        yield "not needed", f"the stages {', '.join(imported.unused_stages)}"
    yield from (("wrote", path) for path in imported.files)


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


import_dockerfile = Command(ImportRequest, run)
