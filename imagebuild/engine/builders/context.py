"""A build's context, as a stream."""

from collections.abc import Iterator

from imagebuild.engine import tar_stream
from imagebuild.engine.connection import Client
from imagebuild.engine.types import Build
from imagebuild.host import disk
from imagebuild.host.local_path import entries


def chunks(client: Client, job: Build, dockerfile: str) -> Iterator[bytes]:
    """Yield the build's context as pieces of a tar archive, with `dockerfile` as its Dockerfile."""
    files = {"Dockerfile": dockerfile.encode(), **job.files}
    paths = ((name, path) for name, path in _paths(job) if name not in files)
    for chunk in tar_stream.pack(files, paths):
        client.require_running()
        yield chunk


def _paths(job: Build) -> Iterator[tuple[str, disk.AnyPath]]:
    for top, root in job.trees.items():
        yield top, root
        if root.is_dir():
            yield from disk.entries(root, f"{top}/")
    if job.folder:
        yield from entries(job.folder)
