"""Private copies of local inputs, checked against their pins, and the patches applied to them."""

import os
import shutil
import stat
import subprocess
from pathlib import Path

from imagebuild.errors import SourceError
from imagebuild.host import disk
from imagebuild.host.local_path import LocalPath, digest, entries
from imagebuild.sources import archives

_PATCH = ("patch", "-p1", "--batch", "--forward", "--fuzz=0", "--no-backup-if-mismatch")


def copy_verified(source: LocalPath, pin: str, copy: Path) -> None:
    """Copy a folder or an archive to `copy`. Raise SourceError unless the copy has that pin."""
    changed = SourceError(f"{source.path} changed while it was read", remedy="Run this again.")
    try:
        if source.is_archive:
            shutil.copyfile(source.path, copy)
        else:
            _copy_folder(source, copy)
    except (FileNotFoundError, NotADirectoryError, IsADirectoryError):
        raise changed from None
    if digest(LocalPath(copy, source.is_archive)) != pin:
        raise changed


def unpack_verified(archive: Path, sha256: str, root: Path, component: str) -> None:
    """Unpack a verified copy of an archive into `root`. The original could change meanwhile."""
    copy = root.with_name("archive")
    copy_verified(LocalPath(archive, is_archive=True), sha256, copy)
    archives.unpack(copy, root, f"{component}'s archive")
    copy.unlink()


def apply(name: str, patch: bytes, folder: Path) -> None:
    """Apply a patch in `folder`, or raise SourceError with the output of `patch`."""
    # Variables such as POSIXLY_CORRECT and PATCH_GET change what `patch` does.
    kept = {name: os.environ[name] for name in ("PATH", "TMPDIR") if name in os.environ}
    try:
        done = subprocess.run(
            _PATCH, cwd=folder, env=kept, input=patch, capture_output=True, umask=0o022
        )
    except FileNotFoundError:
        raise SourceError("`patch` is not installed", remedy="Install it.") from None
    if done.returncode:
        raise SourceError(
            f"the patch {name} does not apply",
            details=(done.stdout + done.stderr).decode(errors="replace").splitlines()[-12:],
            remedy="Rebase it on this version, or drop it if upstream has the change.",
        )


def _copy_folder(source: LocalPath, root: Path) -> None:
    """Copy the folder with plain modes, since a pin covers only the executable bit."""
    root.mkdir()
    root.chmod(0o755)
    for name, entry in entries(source):
        copy = f"{root}/{name}"
        status = entry.stat(follow_symlinks=False)
        if entry.is_symlink():
            os.symlink(disk.link_target(entry), copy)  # noqa: PTH211
        elif entry.is_dir():
            Path(copy).mkdir()
            Path(copy).chmod(0o755)
        else:
            with open(copy, "wb") as file:  # noqa: PTH123 - see disk.AnyPath
                file.writelines(disk.chunks(entry))
                os.fchmod(file.fileno(), 0o755 if status.st_mode & stat.S_IXUSR else 0o644)
        os.utime(copy, ns=(status.st_atime_ns, status.st_mtime_ns), follow_symlinks=False)
