"""Building a step of the image itself by adding finished layers, with no builder.

A component's layer is added by its digest. Only a script runs in a container, and what it changes
there becomes one more layer. The base's layers are never read.
"""

import posixpath
import shlex
import uuid
from collections.abc import Mapping
from dataclasses import replace
from itertools import count
from pathlib import Path

from imagebuild import resources
from imagebuild.engine import tar_stream
from imagebuild.engine.interface import BuildFailure, Engine, Exchange
from imagebuild.events import Output
from imagebuild.host.job import Job
from imagebuild.oci import layers
from imagebuild.oci.layers import Layer
from imagebuild.oci.names import temporary_name
from imagebuild.steps import environment, step_dockerfile
from imagebuild.steps.operations import (
    AddFiles,
    AddLayer,
    From,
    InstallPackages,
    Operation,
    Run,
    SetEnv,
)
from imagebuild.steps.step import KeyedStep
from imagebuild.steps.step_dockerfile import Start

_DEFAULT_PATH = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"
"""What both builders give an image that has no PATH."""
_NO_DEADLINE = 7 * 24 * 3600

# capture-changes.sh explains these.
_CHANGES = "imagebuild-changes"
_KEPT = ".ib-kept"
_GONE = ".ib-gone."


class Appender:
    """Builds one step. `files` is its build context, and `scratch` an empty folder."""

    def __init__(
        self,
        keyed: KeyedStep,
        start: Start,
        files: Mapping[str, bytes],
        engine: Engine,
        scratch: Path,
        output: Output,
    ) -> None:
        self._keyed = keyed
        self._start = start
        self._files = files
        self._engine = engine
        self._output = output
        self._new_paths = (scratch / str(number) for number in count())

        first = keyed.step.operations[0]
        assert isinstance(first, From)
        parent = engine.config_of(start.stages.get(first.parent, start.base))
        # A builder leaves the images of earlier steps with root as their user.
        settings = {key: value for key, value in parent.settings.items() if key != "User"}
        if start.user:
            settings["User"] = start.user
        variables = parent.environment
        variables.setdefault("PATH", _DEFAULT_PATH)
        self._config = replace(parent, settings=settings).with_environment(variables)
        self._added: list[Layer] = []
        self._for_next_script: list[Path] = []
        self._temporary_images: list[str] = []

    def build(self) -> BuildFailure | None:
        """Carry out the step's operations, and name the image. Return the failure, or None."""
        step = self._keyed.step
        try:
            for operation in step.operations[1:]:
                if failure := self._apply(operation):
                    return failure
            labels = {**step.labels, **self._start.labels, **step_dockerfile.identity(self._keyed)}
            self._engine.load(self._config.with_labels(labels), self._added, self._keyed.image())
        finally:
            for name in reversed(self._temporary_images):
                self._engine.discard(name)
        return None

    def _apply(self, operation: Operation) -> BuildFailure | None:
        match operation:
            case AddFiles():
                self._for_next_script.append(self._packed(operation))
            case AddLayer(stage) if stage.endswith(".out"):
                # The install script deletes these files, so they need no layer.
                self._for_next_script += (layer.path for layer in self._layers_of(stage))
            case AddLayer(stage):
                for layer in self._layers_of(stage):
                    self._add(layer, f"COPY --from={stage} / /")
            case SetEnv(changes):
                variables = environment.applied(changes, self._config.environment)
                self._config = self._config.with_environment(variables)
            case InstallPackages(packages, folder):
                scripts = ("bash", f"{folder}/_guard.sh", "bash", f"{folder}/_apt-install.sh")
                return self._run(Run((*scripts, *packages)))
            case Run():
                return self._run(operation)
            case _:
                raise ValueError(f"cannot append {operation}")
        return None

    def _run(self, run: Run) -> BuildFailure | None:
        """Run a command on the image so far, and add what it changes as a layer."""
        command = shlex.join(run.command)
        self._output(f"RUN {command}\n")
        variables = {**self._start.variables, **run.variables}
        words = [f"{name}={shlex.quote(value)}" for name, value in variables.items()]
        script = " ".join([*words, "exec", command])
        is_finish = run.command[-1].endswith("/_finish.sh")
        job = Job(
            resources.script("capture-changes.sh"),
            {"LOADER_FOLDERS": run.variables["FOLDERS"]} if is_finish else {},
            {"command.sh": script.encode()},
            timeout=_NO_DEADLINE,
            as_root=True,
            with_proxies=True,
        )
        files = Exchange(self._for_next_script, f"/{_CHANGES}", next(self._new_paths))
        self._for_next_script = []
        status = self._engine.run_for_files(self._image_so_far(), job, self._output, files).status
        if status != 0:
            return BuildFailure(f"The command '{command}' ended with status {status}", status)
        layer = layers.reproducible(files.result, next(self._new_paths), _name_in_layer)
        files.result.unlink()
        self._add(layer, f"RUN {command}")
        return None

    def _image_so_far(self) -> str:
        """Load the image as it stands, under a temporary name, and return that name."""
        name = temporary_name()
        self._temporary_images.append(name)
        # The label keeps it apart from the same image of another run, which that run will remove.
        unique = self._config.with_labels({"imagebuild.temporary": uuid.uuid4().hex})
        self._engine.load(unique, self._added, name)
        self._added = []
        return name

    def _add(self, layer: Layer, made_by: str) -> None:
        self._config = self._config.with_layer(layer.digest, made_by)
        self._added.append(layer)

    def _layers_of(self, stage: str) -> list[Layer]:
        return self._engine.save_layers(self._start.stages[stage], next(self._new_paths))

    def _packed(self, add: AddFiles) -> Path:
        """Write the operation's files as an archive that unpacks them into their folder."""
        folder = add.folder.lstrip("/")
        files = {f"{folder}/{posixpath.basename(path)}": self._files[path] for path in add.files}
        archive = next(self._new_paths)
        archive.write_bytes(b"".join(tar_stream.pack(files)))
        return archive


def _name_in_layer(name: str) -> str | None:
    """Return what a file that capture-changes.sh gathered is called in a layer, if it is in one."""
    folder, file = posixpath.split(name.removeprefix(_CHANGES).strip("/"))
    if file.startswith(_GONE):
        file = f".wh.{file.removeprefix(_GONE)}"
    return None if file in ("", _KEPT) else posixpath.join(folder, file)
