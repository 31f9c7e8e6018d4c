"""One build on Podman's Docker-compatible service.

Podman builds only the stages that its target needs, and names only the last. So each stage that is
kept takes a request of its own.
"""

from collections.abc import Iterator
from contextlib import suppress

from docker.errors import APIError

from imagebuild.engine import stream_events
from imagebuild.engine.builders import request
from imagebuild.engine.connection import FAULTS, Client, explain
from imagebuild.engine.types import Build, BuildFailure
from imagebuild.errors import EngineError, UsageError
from imagebuild.events import Output
from imagebuild.oci.names import temporary_name
from imagebuild.text import dockerfile
from imagebuild.text.excerpt import without_colour

# Podman ignores Docker's names for network modes, and by default uses the host's network.
_NETWORK_MODES = {None: None, "default": None, "host": None, "none": "NetworkDisabled"}


def require_support(builder: str | None, network: str | None) -> None:
    """Raise UsageError if Podman cannot build with this --builder or --network."""
    if builder in ("buildkit", "buildx"):
        raise UsageError(f"Podman has no BuildKit for {builder}", remedy="Leave out --builder.")
    if network not in _NETWORK_MODES:
        raise UsageError(
            f"Podman's Docker API cannot build on the network '{network}'",
            remedy="Use --network host or none.",
        )


def build(client: Client, job: Build, network: str | None, output: Output) -> BuildFailure | None:
    """Build each named stage on Podman. Return the first failure, or None."""
    if job.secrets:
        message = "Podman's Docker API cannot give a build secrets"
        raise UsageError(message, remedy="Build this component on Docker, and share it by --cache.")
    stages = dockerfile.stages(job.dockerfile)
    shared = _shared_stage(stages, job)
    if shared is None:
        [(target, name)] = job.names.items()
        return _build_stage(client, job, job.dockerfile, target, name, network, output)

    # The compile runs once, and each output is then copied from its image.
    compiled = temporary_name()
    try:
        if failure := _build_stage(client, job, job.dockerfile, shared, compiled, network, output):
            return failure
        for kept in (stage for stage in stages if stage.name in job.names):
            text = f"FROM {compiled} AS {shared}\n{kept.text}"
            copy = Build(text, {}, {}, {})
            name = job.names[kept.name]
            if failure := _build_stage(client, copy, text, "", name, network, output):
                return failure
    finally:
        with suppress(*FAULTS):
            client.remove_image(compiled)
    return None


def _shared_stage(stages: list[dockerfile.Stage], job: Build) -> str | None:
    """Return the stage that the outputs are copied from, or None if there is only one output."""
    if len(job.names) == 1:
        return None
    names = [stage.name for stage in stages]
    first_output = min(names.index(name) for name in job.names)
    return names[first_output - 1]


def _build_stage(
    client: Client,
    job: Build,
    text: str,
    target: str,
    name: str,
    network: str | None,
    output: Output,
) -> BuildFailure | None:
    image = None
    with client.doing("build"):
        for event in _events(client, job, text, target, network):
            if message := stream_events.error(event):
                return BuildFailure(message.strip(), stream_events.exit_status(event))
            image = stream_events.auxiliary(event, "ID") or image
            output(without_colour(event.get("stream", "")))
        if image is None:
            client.require_running()
            raise EngineError("Podman broke off the build", remedy="See Podman's log.")
        client.name_image(image, name)
    return None


def _events(
    client: Client, job: Build, text: str, target: str, network: str | None
) -> Iterator[stream_events.Event]:
    try:
        yield from request.send(client, job, text, _NETWORK_MODES[network], target or None)
    except APIError as error:
        if not error.is_client_error():
            raise
        yield {"error": explain(error)}
