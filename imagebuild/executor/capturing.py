"""Running a step's scripts in one plain container, and keeping what they change as a layer."""

import posixpath
import shlex
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

from imagebuild import resources
from imagebuild.engine.engine import Engine
from imagebuild.engine.types import BuildFailure, FileTransfer
from imagebuild.events import Output
from imagebuild.host.content import Content
from imagebuild.host.job import NO_DEADLINE, Job
from imagebuild.oci import layers
from imagebuild.oci.image_config import ImageConfig
from imagebuild.oci.layers import Layer
from imagebuild.steps import inventory
from imagebuild.steps.operations import Run

_DEFAULT_SHELL = ("/bin/sh", "-c")

# capture-changes.sh explains these.
_CHANGES = "imagebuild-changes"
_KEPT = ".ib-kept"
_GONE = ".ib-gone."


@dataclass
class Scripts:
    """Commands that follow each other, with the files that they need and then delete."""

    runs: list[Run] = field(default_factory=list)
    files: dict[str, Content] = field(default_factory=dict)
    """By their path in the container."""
    archives: list[Path] = field(default_factory=list)

    def __str__(self) -> str:
        return " && ".join(shlex.join(run.command) for run in self.runs)

    def capture(
        self, image: str, config: ImageConfig, engine: Engine, folder: Path, output: Output
    ) -> Layer | BuildFailure:
        """Run the commands on `image`, with the settings of `config`. `folder` is for the layer."""
        env = config.environment
        # The inventory is written where _finish.sh writes, and that script is always the last.
        first = next(run for run in self.runs if not run.command[1].endswith(inventory.SCRIPT))
        only_finishes = first.command[-1].endswith("/_finish.sh")
        if only_finishes:
            env["LOADER_FOLDERS"] = first.variables["FOLDERS"]
        job = Job(
            resources.script("capture-changes.sh"),
            env,
            {"command.sh": "\n".join(self._lines(config)).encode()},
            timeout=NO_DEADLINE,
            as_root=True,
            with_proxies=True,
            needs_network=not only_finishes,
        )
        folder.mkdir()
        exchange = FileTransfer(self.files, self.archives, f"/{_CHANGES}", folder / "changes.tar")
        status = engine.run_for_files(image, job, output, exchange).status
        if status != 0:
            return BuildFailure(f"The command '{self}' ended with status {status}", status)
        layer = layers.reproducible(exchange.result, folder / "layer.tar", _name_in_layer)
        exchange.result.unlink()
        return layer

    def _lines(self, config: ImageConfig) -> Iterator[str]:
        """Yield a script that starts each command as a RUN instruction would."""
        shell = config.settings.get("Shell", _DEFAULT_SHELL)
        for run in self.runs:
            words = [f"{name}={shlex.quote(value)}" for name, value in run.variables.items()]
            command = shlex.join(run.command)
            yield shlex.join(["echo", "RUN", command])
            yield shlex.join([*shell, " ".join([*words, command])]) + " || exit"


def _name_in_layer(name: str) -> str | None:
    """Return what a file that capture-changes.sh gathered is called in a layer, if it is in one."""
    folder, file = posixpath.split(name.removeprefix(_CHANGES).strip("/"))
    if file.startswith(_GONE):
        file = f".wh.{file.removeprefix(_GONE)}"
    return None if file in ("", _KEPT) else posixpath.join(folder, file)
