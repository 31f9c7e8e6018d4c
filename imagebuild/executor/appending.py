"""Building a step of the image itself by adding finished layers, with no builder.

A component's layer is added by its digest. Only scripts run in a container, and what they change
there becomes one more layer. The base's layers are never read.
"""

import posixpath
import uuid
from collections.abc import Mapping
from dataclasses import replace
from itertools import count, groupby
from pathlib import Path

from imagebuild.engine import tar_stream
from imagebuild.engine.engine import Engine
from imagebuild.engine.types import Build, BuildFailure
from imagebuild.errors import EngineError
from imagebuild.events import Output
from imagebuild.executor.capturing import Scripts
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
    ) -> None:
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
            for are_for_scripts, operations in groupby(step.operations[1:], _is_for_a_script):
                for operation in operations:
                    self._apply(operation)
                if are_for_scripts and (failure := self._run_scripts()):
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
            case AddSource():
                self._scripts.archives.append(self._packed_trees())
            case AddLayer(stage) if _is_for_a_script(operation):
                # The install script deletes these files, so they need no layer.
                saved = self._engine.save_layers(self._start.stages[stage], next(self._new_paths))
                self._scripts.archives += (layer.path for layer in saved)
            case AddLayer(stage):
                image = self._start.stages[stage]
                for digest in self._engine.config_of(image).layers:
                    self._config = self._config.with_layer(digest, f"COPY --from={stage} / /")
                    self._unread.append((digest.removeprefix("sha256:"), image))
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
            case InstallPackages(packages, folder, with_sources=with_sources):
                sources = ("bash", f"{folder}/_apt-sources.sh") if with_sources else ()
                install = ("bash", f"{folder}/_apt-install.sh", *packages)
                self._apply(Run(("bash", f"{folder}/_guard.sh", *sources, *install)))
            case Run():
                variables = {**self._start.variables, **operation.variables}
                self._scripts.runs.append(replace(operation, variables=variables))
            case _:
                raise ValueError(f"cannot append {operation}")

    def _packed_trees(self) -> Path:
        """Return an archive of the files that the host has fetched for the step."""
        archive = next(self._new_paths)
        with archive.open("wb") as file:
            file.writelines(tar_stream.pack({}, self._context.trees.items()))
        return archive

    def _run_scripts(self) -> BuildFailure | None:
        """Run the waiting scripts on the image so far, and add what they change as a layer."""
        scripts, self._scripts = self._scripts, Scripts()
        image, folder = self._image_so_far(), next(self._new_paths)
        result = scripts.capture(image, self._config, self._engine, folder, self._output)
        if isinstance(result, BuildFailure):
            return result
        self._config = self._config.with_layer(result.digest, f"RUN {scripts}")
        self._added.append(result)
        return None

    def _image_so_far(self) -> str:
        """Return an image that has all the layers so far. If need be, load a temporary one."""
        if self._added or self._unread:
            self._image = temporary_name()
            self._temporary_images.append(self._image)
            # The label keeps it apart from the same image of another run, which that run removes.
            self._load({"imagebuild.temporary": uuid.uuid4().hex}, self._image)
        return self._image

    def _load(self, labels: Mapping[str, str], name: str) -> None:
        """Create the image as it stands. Copy a component only if the engine asks for its layer.

        The engine has that layer already if an earlier image had it on top of the same layers.
        """
        while True:
            try:
                self._engine.load(self._config.with_labels(labels), self._added, name)
                break
            except EngineError as error:
                if not self._unread:
                    raise
                is_named = [digest in str(error) for digest, _ in self._unread]
                first = is_named.index(True) if any(is_named) else 0
            for _, image in self._unread[first:]:
                self._added += self._engine.save_layers(image, next(self._new_paths))
            del self._unread[first:]
        for layer in self._added:
            layer.path.unlink(missing_ok=True)
        self._added, self._unread = [], []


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
