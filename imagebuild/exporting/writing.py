"""Writing an image of the engine to a file, in one of the formats."""

import tempfile
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from imagebuild.errors import Problem, UsageError
from imagebuild.events import Warned
from imagebuild.exporting import oci_archive, root_filesystem, runtimes
from imagebuild.exporting.root_filesystem import Additions
from imagebuild.host import disk, programs
from imagebuild.oci.image_config import ImageConfig
from imagebuild.oci.layers import EPOCH
from imagebuild.services import Services
from imagebuild.tasks import Task

Format = Literal["sif", "sqsh", "oci"]

_PACKAGES = {"apptainer": "Apptainer", "mksquashfs": "squashfs-tools 4.5 or later"}
_PROGRAMS = {"sif": ("apptainer", "mksquashfs"), "sqsh": ("mksquashfs",), "oci": ()}
_SQUASH_OPTIONS = (
    *("-tar", "-noappend", "-exit-on-error", "-no-progress", "-quiet"),
    # Every kernel and every squashfuse reads gzip. Its higher levels save little.
    *("-comp", "gzip", "-Xcompression-level", "4"),
    *("-mem", "256M"),  # By default it takes a quarter of the machine's memory.
    *("-root-mode", "755", "-root-uid", "0", "-root-gid", "0", "-root-time", str(EPOCH)),
)
# `apptainer sif add` takes these as numbers: a partition, the primary system, squashfs.
_ROOT_PARTITION = ("--datatype=4", "--parttype=2", "--partfs=1", "--groupid=1", "--filename=rootfs")
_JSON_OBJECT = "--datatype=6"
_SIF_ARCHITECTURES = {"amd64": 2, "arm64": 4}


@dataclass(frozen=True)
class Exporter:
    format: Format
    output: Path
    services: Services

    def require_ready(self) -> None:
        """Raise an error now for what would otherwise fail only after the build."""
        for name in _PROGRAMS[self.format]:
            if not self.services.host.program(name):
                raise UsageError(
                    f"--format {self.format} needs the program {name}, which is not on the PATH",
                    remedy=f"Install {_PACKAGES[name]}; conda-forge has it. "
                    "--format oci needs no other program.",
                )
        if "mksquashfs" in _PROGRAMS[self.format]:
            _require_tar_input()
        if self.output.exists() and not self.output.is_file():
            remedy = "Give the path of the file to write."
            raise UsageError(f"{self.output} is not a file", where="--output", remedy=remedy)
        disk.require_writable(self.output)

    def write(self, image: str, name: str, task: Task) -> None:
        """Write the local image, of the recipe `name`. After an error, the file is as it was."""
        engine = self.services.engine
        with disk.atomically(self.output) as partial:
            if self.format == "oci":
                with engine.saved(image) as saved, partial.open("wb") as file:
                    oci_archive.write(saved, name, file)
                return
            config = engine.config_of(image)
            for variable in runtimes.lost_variables(config):
                message = f"{self.output} lacks the variable '{variable}': no shell can set it"
                self.services.emit(Warned(Problem(message)))
            if self.format == "sqsh":
                self._squash(image, runtimes.for_enroot(config), partial, task)
            else:
                self._write_sif(image, config, partial, task)

    def _squash(self, image: str, additions: Additions, target: Path, task: Task) -> None:
        with self.services.engine.flattened(image) as files:
            archive = root_filesystem.with_additions(files, additions)
            programs.run(["mksquashfs", "-", str(target), *_SQUASH_OPTIONS], task.output, archive)

    def _write_sif(self, image: str, config: ImageConfig, target: Path, task: Task) -> None:
        """Have Apptainer pack a finished squashfs.

        `apptainer build` would unpack the image, lose its owners unless run as root, and damage
        values that have quotes or a $.
        """
        with tempfile.TemporaryDirectory(dir=target.parent, prefix=target.name) as folder:
            root, description = Path(folder, "rootfs"), Path(folder, "inspect-metadata.json")
            self._squash(image, runtimes.for_apptainer(config), root, task)
            description.write_text(runtimes.for_apptainer_inspect(config), encoding="utf-8")
            architecture = _SIF_ARCHITECTURES[config.platform["architecture"]]
            for words in (
                ["new", target],
                ["add", target, description, _JSON_OBJECT, f"--filename={description.name}"],
                ["add", target, root, *_ROOT_PARTITION, f"--partarch={architecture}"],
            ):
                programs.run(["apptainer", "sif", *map(str, words)], task.output)


def _require_tar_input() -> None:
    version = programs.version(["mksquashfs", "-version"])
    if version < (4, 5):
        raise UsageError(
            f"mksquashfs {'.'.join(map(str, version))} is too old to read a tar archive",
            remedy=f"Install {_PACKAGES['mksquashfs']}; conda-forge has it.",
        )
