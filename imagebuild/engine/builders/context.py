"""A build's context, as a stream."""

from collections.abc import Iterator
from pathlib import Path

from imagebuild.engine import tar_stream
from imagebuild.engine.connection import Client
from imagebuild.engine.types import Build
from imagebuild.host import disk
from imagebuild.host.local_path import walk_source


def chunks(client: Client, job: Build, dockerfile: str) -> Iterator[bytes]:
    """Yield the build's context as pieces of a tar archive, with `dockerfile` as its Dockerfile."""
    files = {"Dockerfile": dockerfile.encode(), **job.files}
    paths = ((name, path) for name, path in _paths(job) if name not in files)
    for chunk in tar_stream.pack(files, paths):
        client.require_running()
        yield chunk


def _paths(job: Build) -> Iterator[tuple[str, Path]]:
    for top, root in job.trees.items():
        yield top, root
        for path in disk.walk(root) if root.is_dir() else ():
            yield f"{top}/{path.relative_to(root).as_posix()}", path
    if job.folder:
        yield from walk_source(job.folder)
