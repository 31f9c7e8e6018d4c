"""The few things that preparing base images asks of the Docker engine."""

import os
import sys
from functools import cache
from pathlib import Path

import docker
from docker.errors import BuildError, DockerException


@cache
def client() -> docker.DockerClient:
    try:
        return docker.from_env(timeout=600)
    except DockerException as error:
        raise SystemExit(
            f"No Docker engine answers. Start one, or set DOCKER_HOST.\n{error}"
        ) from None


def has(image: str) -> bool:
    return bool(client().images.list(image))


def architecture() -> str:
    return str(client().version()["Arch"])


def pull_as(image: str, name: str) -> bool:
    try:
        return client().images.pull(image).tag(name)
    except DockerException:
        return False


def build(context: Path, name: str, **arguments: str) -> None:
    try:
        client().images.build(
            path=str(context),
            tag=name,
            buildargs=arguments,
            network_mode=os.environ.get("IMAGEBUILD_NETWORK"),
            forcerm=True,
        )
    except BuildError as error:
        print(*(event.get("stream", "") for event in error.build_log), sep="", file=sys.stderr)
        raise SystemExit(f"Could not build {name}: {error.msg}") from None
