"""Writing an image of the engine to a file, in one of the formats."""

import os
import tempfile
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from hashlib import sha256
from pathlib import Path
from typing import Literal

from imagebuild.engine.types import Member
from imagebuild.errors import Problem, UsageError
from imagebuild.events import Warned
from imagebuild.exporting import oci_archive, root_filesystem, runtimes
from imagebuild.exporting.root_filesystem import Additions
from imagebuild.exporting.upper_files import UpperFiles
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
    # RHEL 8's kernel and older Apptainers refuse zstd, and lzo is 1.4 times as large. Level 2 takes
    # a sixth to a ninth of the time of `apptainer build`'s level 9, for 8 to 12% more bytes.
    *("-comp", "gzip", "-Xcompression-level", "2"),
    *("-mem", "256M"),  # By default it takes a quarter of the machine's memory.
    *("-root-mode", "755", "-root-uid", "0", "-root-gid", "0", "-root-time", str(EPOCH)),
)
# `apptainer sif add` takes these as numbers.
_SQUASHFS_PARTITION = ("--datatype=4", "--partfs=1", "--groupid=1")
_ROOT = ("--parttype=2", "--filename=rootfs")
_OVERLAY = ("--parttype=4", "--filename=overlay")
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

    def write(self, image: str, name: str, task: Task, base: str | None = None) -> None:
        """Write the local image, of the recipe `name`. After an error, the file is as it was.

        With the id of its `base`, a SIF holds that base and an overlay.
        """
        engine = self.services.engine
        with disk.atomically(self.output) as partial:
            if self.format == "oci":
                with engine.saved(image) as saved, partial.open("wb") as file:
                    oci_archive.write(saved, name, file)
                return
            config = engine.config_of(image)
            for variable in runtimes.lost_variables(config):
                self._warn(f"{self.output} lacks the variable '{variable}': no shell can set it")
            if self.format == "sqsh":
                self._flatten(image, runtimes.for_enroot(config), partial, task)
                return
            with tempfile.TemporaryDirectory(dir=partial.parent, prefix=partial.name) as folder:
                partitions = self._partitions(image, base, config, Path(folder), task)
                _pack_sif(partitions, config, Path(folder), partial, task)

    def _partitions(
        self, image: str, base: str | None, config: ImageConfig, folder: Path, task: Task
    ) -> list[Path]:
        """Return the squashfs files of a SIF: its root, and any overlay."""
        additions, own = runtimes.for_apptainer(config), folder / "squashfs"
        if base:
            upper = UpperFiles(image, self.services.engine, folder, task)
            if found := upper.over(base, additions.all_folders):
                _squash(upper.members(found), replace(additions, folders=()), own, task)
                return [self._converted(base, task), own]
            self._warn(f"{self.output} is flat: in this engine it shares no file with its base")
        self._flatten(image, additions, own, task)
        return [own]

    def _converted(self, base: str, task: Task) -> Path:
        """Return the base as a squashfs. The first run to need it makes it, and it is kept."""
        additions = runtimes.for_apptainer_base()
        key = sha256(repr((base, additions, _SQUASH_OPTIONS)).encode()).hexdigest()
        kept = self.services.host.converted_bases / f"{key}.squashfs"
        with self.services.host.exclusively(key, lambda: task.say("waiting for another export")):
            if not kept.exists():
                task.output(f"converting the base, which is kept as {kept}\n")
                with disk.atomically(kept) as partial:
                    self._flatten(base, additions, partial, task)
            os.utime(kept)  # gc goes by this time.
        return kept

    def _flatten(self, image: str, additions: Additions, target: Path, task: Task) -> None:
        with self.services.engine.flattened(image) as files:
            _squash(files, additions, target, task)

    def _warn(self, message: str) -> None:
        self.services.emit(Warned(Problem(message)))


def _squash(files: Iterable[Member], additions: Additions, target: Path, task: Task) -> None:
    archive = root_filesystem.with_additions(files, additions)
    programs.run(["mksquashfs", "-", str(target), *_SQUASH_OPTIONS], task.output, archive)


def _pack_sif(
    partitions: Sequence[Path], config: ImageConfig, folder: Path, target: Path, task: Task
) -> None:
    """Have Apptainer pack finished squashfs files.

    `apptainer build` would unpack the image, lose its owners unless run as root, and damage values
    that have quotes or a $.
    """

    def sif(command: str, *words: object) -> None:
        programs.run(["apptainer", "sif", command, str(target), *map(str, words)], task.output)

    description = folder / "inspect-metadata.json"
    description.write_text(runtimes.for_apptainer_inspect(config), encoding="utf-8")
    architecture = _SIF_ARCHITECTURES[config.platform["architecture"]]
    sif("new")
    sif("add", description, _JSON_OBJECT, f"--filename={description.name}")
    for partition, role in zip(partitions, (_ROOT, _OVERLAY), strict=False):
        sif("add", partition, *_SQUASHFS_PARTITION, *role, f"--partarch={architecture}")


def _require_tar_input() -> None:
    version = programs.version(["mksquashfs", "-version"])
    if version < (4, 5):
        raise UsageError(
            f"mksquashfs {'.'.join(map(str, version))} is too old to read a tar archive",
            remedy=f"Install {_PACKAGES['mksquashfs']}; conda-forge has it.",
        )
