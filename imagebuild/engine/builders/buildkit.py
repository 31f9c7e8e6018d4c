"""One build on the engine's BuildKit, over the SDK's own connection.

Such a build has no session. So it can pull nothing and has no secrets, but needs no docker command.
"""

import codecs
import json
from collections.abc import Iterator
from contextlib import suppress

from docker.errors import APIError

from imagebuild.engine import containers, stream_events
from imagebuild.engine.builders import buildkit_trace, context, temporary_names
from imagebuild.engine.builders.buildkit_trace import InstructionStarted, Printed
from imagebuild.engine.buildkit_notes import Notes
from imagebuild.engine.connection import FAULTS, Client, explain
from imagebuild.engine.types import Build, BuildFailure, NoSuchBuilder
from imagebuild.errors import EngineError, UsageError
from imagebuild.events import Output
from imagebuild.oci.names import LOG_FOLDER, temporary_name
from imagebuild.text import dockerfile

NETWORK_MODES = {None: "default", "": "default", "bridge": "default"} | {
    name: name for name in ("default", "host", "none")
}
"""BuildKit's mode for each value of --network that it supports."""

_CLIPPED = b"\n[output clipped, log limit "


def network_mode(network: str | None) -> str:
    """Return BuildKit's name for the network, or raise UsageError if it has none."""
    if network not in NETWORK_MODES:
        raise UsageError(
            f"BuildKit cannot build on the network '{network}': "
            "it knows only default, host and none",
            remedy="Use --network host, or --builder classic if the recipe does not need BuildKit.",
        )
    return NETWORK_MODES[network]


def build(client: Client, job: Build, network: str | None, output: Output) -> BuildFailure | None:
    """Build the Dockerfile's last stage, and give it the job's one name."""
    log = _Log(job, output)
    mode = network_mode(network or _default_network(client))
    with temporary_names.in_place_of_ids(client, job) as named:
        # Keys decide what is reused. The engine's cache would reuse an old apt-get update.
        failure = _build(client, named, mode, log, nocache=True)
        if log.is_clipped:
            _add_rest_of_log(client, named, log)
    return failure


def _default_network(client: Client) -> str:
    """On an engine without a bridge, BuildKit fails where other containers get no network."""
    with client.doing("list its networks"):
        found = client.networks(names=["bridge"])
    return "default" if any(each["Name"] == "bridge" for each in found) else "none"


class _Log:
    """Writes a step's log. Where BuildKit drops some of a script's output, it stops."""

    def __init__(self, job: Build, output: Output) -> None:
        self.is_clipped = False
        self.script_bytes = 0
        """How much of the script's output has been written."""
        self._job = job
        self._output = output
        self._instructions: dict[bytes, str] = {}
        self._decode = codecs.getincrementaldecoder("utf-8")("replace").decode

    def follow(self, happened: InstructionStarted | Printed) -> None:
        if isinstance(happened, InstructionStarted):
            if happened.vertex not in self._instructions and not self.is_clipped:
                self._instructions[happened.vertex] = happened.instruction
                self._output(f"{happened.instruction}\n")
        elif self.is_clipped:
            self._job.progress(happened.content.decode(errors="replace"))
        elif self._is_script(happened.vertex):
            kept, notice, _ = happened.content.partition(_CLIPPED)
            self.write(kept)
            self.script_bytes += len(kept)
            self.is_clipped = bool(notice)
        else:
            self.write(happened.content)

    def write(self, content: bytes) -> None:
        self._output(self._decode(content))

    def _is_script(self, vertex: bytes) -> bool:
        mount = self._job.log_mount
        return bool(mount) and mount in self._instructions.get(vertex, "")


def _build(
    client: Client, job: Build, network: str, log: _Log | None, *, nocache: bool
) -> BuildFailure | None:
    is_built = False
    notes = Notes(client, job.notes)
    with client.doing("build"):
        for event in _events(client, job, network, nocache):
            notes.add(buildkit_trace.spans(event))
            if message := stream_events.error(event):
                return BuildFailure(message, stream_events.exit_status(event))
            if stream_events.auxiliary(event, "ID"):
                is_built = True
            elif log:
                for happened in buildkit_trace.read(event):
                    log.follow(happened)
    if not is_built:
        client.require_running()
        raise EngineError("the Docker engine broke off the build", remedy="See the engine's log.")
    return None


def _events(
    client: Client, job: Build, network: str, nocache: bool
) -> Iterator[stream_events.Event]:
    [name] = job.names.values()
    parameters = {
        "version": "2",
        "t": name,
        "networkmode": network,
        "nocache": nocache,
        "buildargs": json.dumps({**client.proxy_variables(), **job.images}),
    }
    try:
        yield from client.post_build(parameters, context.chunks(client, job, job.dockerfile))
    except APIError as error:
        if "buildkit" in explain(error).lower():
            raise NoSuchBuilder(f"the engine has no BuildKit: {explain(error)}") from None
        if not error.is_client_error():
            raise
        yield {"error": explain(error)}


def _add_rest_of_log(client: Client, job: Build, log: _Log) -> None:
    """Complete a clipped log from the copy that with-log.sh left in a cache mount."""
    base = dockerfile.stages(job.dockerfile)[0].parent
    name = temporary_name()
    # Turning BuildKit's cache off would empty the mount, so the name makes this command a new one.
    text = (
        f"FROM {base} AS log\nUSER 0\nRUN {job.log_mount} mv {LOG_FOLDER}/log /log # {name}\n"
        "FROM scratch\nCOPY --from=log /log /log\n"
    )
    fetch = Build(text, {}, {}, {"": name}, notes=job.notes)
    if failure := _build(client, fetch, "none", None, nocache=False):
        log.write(f"\n[BuildKit dropped the rest of the output: {failure.message}]\n".encode())
        return
    try:
        to_skip = log.script_bytes
        with containers.opened_file(client, name, "/log") as chunks:
            for chunk in chunks:
                log.write(chunk[to_skip:])
                to_skip = max(0, to_skip - len(chunk))
    finally:
        with suppress(*FAULTS):
            client.remove_image(name)
