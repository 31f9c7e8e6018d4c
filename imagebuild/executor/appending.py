"""Building a step of the image itself by adding finished layers, with no builder.

A component's layer is added by its digest. Only scripts run in a container, and what they change
there becomes one more layer. The base's layers are never read.
"""

import posixpath
import uuid
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import count, groupby
from pathlib import Path

from imagebuild.engine import tar_stream
from imagebuild.engine.engine import Engine
from imagebuild.engine.types import Build, BuildFailure, OnlyUnpacked
from imagebuild.errors import EngineError
from imagebuild.events import Output
from imagebuild.executor.capturing import Scripts
from imagebuild.executor.shared_layers import SharedLayer
from imagebuild.oci.image_config import ImageConfig
from imagebuild.oci.layers import Layer
from imagebuild.oci.names import temporary_name
from imagebuild.recipe.layout import FINAL
from imagebuild.steps import environment, step_dockerfile
from imagebuild.steps.operations import (
    AddFiles,
    AddLayer,
    AddSource,
    From,
    InstallPackages,
    Operation,
    Run,
    SetCommand,
    SetEntrypoint,
    SetEnv,
    SetUser,
    SetWorkdir,
)
from imagebuild.steps.step import KeyedStep
from imagebuild.steps.step_dockerfile import StepSetup

_DEFAULT_PATH = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"
"""What both builders give an image that has no PATH."""


class Appender:
    """Builds one step. `context` has its build context, and `scratch` an empty folder."""

    def __init__(
        self,
        keyed: KeyedStep,
        start: StepSetup,
        context: Build,
        engine: Engine,
        scratch: Path,
        output: Output,
        shared: SharedLayer | None = None,
    ) -> None:
        self._shared = shared
        self._keyed = keyed
        self._start = start
        self._context = context
        self._engine = engine
        self._output = output
        self._new_paths = (scratch / str(number) for number in count())

        first = keyed.step.operations[0]
        assert isinstance(first, From)
        self._image = start.stages.get(first.parent, start.base)
        """The image in the engine that has all layers so far, apart from `_added` and `_unread`."""
        self._config = _as_a_builder_starts(engine.config_of(self._image), keyed, start)
        self._added: list[Layer] = []
        self._unread: list[tuple[str, str]] = []
        """The digest of each component's layer that has been added, with its image."""
        self._scripts = Scripts()
        self._temporary_images: list[str] = []

    def build(self) -> BuildFailure | None:
        """Carry out the step's operations, and name the image. Return the failure, or None."""
        step = self._keyed.step
        try:
            for are_for_scripts, group in groupby(step.operations[1:], _is_for_a_script):
                operations = list(group)
                for operation in operations:
                    self._apply(operation)
                if are_for_scripts and (failure := self._run_scripts(operations)):
                    return failure
            labels = {**step.labels, **self._start.labels, **step_dockerfile.identity(self._keyed)}
            self._load(labels, self._keyed.image())
        finally:
            for name in reversed(self._temporary_images):
                self._engine.discard(name)
        return None

    def _apply(self, operation: Operation) -> None:  # noqa: C901 - one flat case for each
        match operation:
            case AddFiles(folder, paths):
                for path in paths:
                    content = self._context.files[path]
                    self._scripts.files[f"{folder}/{posixpath.basename(path)}"] = content
            case AddSource() | AddLayer() if _is_for_a_script(operation):
                pass  # `_archives` reads these, and only if the scripts have to run.
            case AddLayer(stage):
                self._add_layers_of(self._start.stages[stage], f"COPY --from={stage} / /")
            case SetEnv(changes):
                variables = environment.applied(changes, self._config.environment)
                self._config = self._config.with_environment(variables)
            case SetWorkdir(folder):
                self._config = self._config.with_setting("WorkingDir", folder)
            case SetUser(user):
                self._config = self._config.with_setting("User", user)
            case SetEntrypoint(words):
                self._config = self._config.with_setting("Entrypoint", words)
            case SetCommand(words):
                self._config = self._config.with_setting("Cmd", words)
            case InstallPackages(packages):
                self._apply(Run((*operation.command, *packages)))
            case Run():
                variables = {**self._start.variables, **operation.variables}
                self._scripts.runs.append(replace(operation, variables=variables))
            case _:
                raise ValueError(f"cannot append {operation}")

    def _add_layers_of(self, image: str, made_by: str) -> None:
        for digest in self._engine.layers_of(image):
            self._config = self._config.with_layer(digest, made_by)
            self._unread.append((digest.removeprefix("sha256:"), image))

    def _run_scripts(self, operations: Sequence[Operation]) -> BuildFailure | None:
        """Add what the waiting scripts change on the image so far as a layer."""
        scripts, self._scripts = self._scripts, Scripts()
        # The install script deletes the files of these images, so they become no layer.
        given = [self._start.stages[op.stage] for op in operations if isinstance(op, AddLayer)]
        made_on = [*self._config.layers]
        made_on += (digest for image in given for digest in self._engine.layers_of(image))
        if self._add_from_cache(scripts, made_on):
            return None

        scripts.archives += self._archives(given, AddSource in map(type, operations))
        image, folder = self._image_so_far(), next(self._new_paths)
        result = scripts.capture(image, self._config, self._engine, folder, self._output)
        if isinstance(result, BuildFailure):
            return result
        # Another runner may have been quicker. With its layer, nodes get the same from both.
        if not self._add_from_cache(scripts, made_on):
            if self._shared:
                self._shared.upload(made_on, result, self._config)
            self._config = self._config.with_layer(result.digest, f"RUN {scripts}")
            self._added.append(result)
        return None

    def _add_from_cache(self, scripts: Scripts, made_on: Sequence[str]) -> bool:
        """Add the layer that the scripts have left on any runner, if the cache has it."""
        image = temporary_name()
        if not (self._shared and self._shared.pull(made_on, image)):
            return False
        self._temporary_images.append(image)
        self._add_layers_of(image, f"RUN {scripts}")
        return True

    def _archives(self, images: Sequence[str], with_source: bool) -> Iterator[Path]:
        """Yield archives of the images' files, and of those that the host has fetched."""
        for image in images:
            yield from (
                each.path for each in self._engine.save_layers(image, next(self._new_paths))
            )
        if with_source:
            archive = next(self._new_paths)
            with archive.open("wb") as file:
                file.writelines(tar_stream.pack({}, self._context.trees.items()))
            yield archive

    def _image_so_far(self) -> str:
        """Return an image that has all the layers so far. If need be, load a temporary one."""
        if self._added or self._unread:
            name = temporary_name()
            self._temporary_images.append(name)
            # The label keeps it apart from the same image of another run, which that run removes.
            self._load({"imagebuild.temporary": uuid.uuid4().hex}, name)
        return self._image

    def _load(self, labels: Mapping[str, str], name: str) -> None:
        """Create the image as it stands. Copy a component only if the engine asks for its layer.

        The engine has that layer already if an earlier image had it on top of the same layers.
        """
        while True:
            sources = [self._image, *(image for _, image in self._unread)]
            try:
                self._engine.load(self._config.with_labels(labels), self._added, name, sources)
                break
            except EngineError as error:
                if not self._unread or isinstance(error, OnlyUnpacked):
                    raise
                is_named = [digest in str(error) for digest, _ in self._unread]
                first = is_named.index(True) if any(is_named) else 0
            for _, image in self._unread[first:]:
                self._added += self._engine.save_layers(image, next(self._new_paths))
            del self._unread[first:]
        for layer in self._added:
            layer.path.unlink(missing_ok=True)
        self._image, self._added, self._unread = name, [], []


def _is_for_a_script(operation: Operation) -> bool:
    if isinstance(operation, AddLayer):
        return operation.stage.endswith(".out")
    return isinstance(operation, AddFiles | AddSource | InstallPackages | Run)


def _as_a_builder_starts(parent: ImageConfig, keyed: KeyedStep, start: StepSetup) -> ImageConfig:
    """Return the parent's configuration with the user and the PATH that a builder would give it."""
    if start.user:
        user = start.user if keyed.name == FINAL else "0"
        parent = parent.with_setting("User", user)
    variables = parent.environment
    variables.setdefault("PATH", _DEFAULT_PATH)
    return parent.with_environment(variables)
