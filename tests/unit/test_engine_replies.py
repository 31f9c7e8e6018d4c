"""Engines that cannot be started here, as replies written from moby's and Podman's source."""

import json

import pytest

from imagebuild.engine.builders.choice import StepTraits
from imagebuild.engine.connection import is_remote
from imagebuild.engine.engine import Engine
from imagebuild.engine.types import Build, BuildFailure, Image
from imagebuild.errors import EngineError, RegistryError
from imagebuild.oci.reference import Reference
from tests.support.servers import Server

DIGEST = f"sha256:{'d' * 64}"
IMAGE = Reference.parse("127.0.0.1:1/app:1")
PUSHED = {"status": f"1: digest: {DIGEST} size: 528"}
PUSHING = {"status": "Pushing", "id": "a", "progressDetail": {"current": 1, "total": 2_000_000}}


class Docker29(Server):
    """From API 1.52 it leaves out what is empty, and its events have no `error` or `progress`."""

    def __init__(self):
        super().__init__()
        self.stream = (200, [])
        self.networks = []
        self.api = "1.52"

    def answer(self, request, body):
        path = request.path.partition("?")[0]
        if path.endswith("/version"):
            reply = {"ApiVersion": self.api, "MinAPIVersion": "1.44", "Components": []}
        elif not path.startswith(f"/v{self.api}/"):
            return 400, {}, b'{"message": "client version is too old"}'
        elif path.endswith("/info"):
            reply = {"DriverStatus": [["driver-type", "io.containerd.snapshotter.v1"]]}
            reply["DockerRootDir"] = "/data/docker"
        elif path.endswith("/networks"):
            reply = [{"Name": name} for name in self.networks]
        elif path.endswith("/json"):
            reply = {"Id": DIGEST, "Os": "linux", "Architecture": "amd64", "Config": {}}
        elif path.endswith(("/push", "/create", "/build")):
            status, events = self.stream
            lines = [json.dumps(event).encode() + b"\n" for event in events]
            return status, {}, lines if status == 200 else b"".join(lines)
        else:
            reply = {}
        return 200, {}, json.dumps(reply).encode()


@pytest.fixture
def docker29(monkeypatch, tmp_path):
    with Docker29() as server:
        monkeypatch.setenv("DOCKER_HOST", f"tcp://{server.address}")
        monkeypatch.setenv("DOCKER_CONFIG", str(tmp_path))
        yield server


def test_an_image_without_its_empty_fields_is_read(docker29):
    engine = Engine(print)
    assert engine.image("app") == Image(DIGEST, "linux/amd64")
    assert not engine.digests_prove_origin()


def test_a_push_gives_its_digest_and_its_progress(docker29):
    docker29.stream, said = (
        (200, [PUSHING, {"aux": {"manifestPushedInsteadOfIndex": True}}, PUSHED]),
        [],
    )
    assert Engine(print).push("app", IMAGE, said.append) == DIGEST
    assert said[0] == "a Pushing 0.0 of 2.0 MB\n"


@pytest.mark.parametrize("status", [200, 500], ids=["Docker 29", "Podman"])
def test_a_failure_that_is_only_in_error_detail_fails_a_transfer(docker29, status):
    docker29.stream = (status, [{"errorDetail": {"message": "manifest unknown"}}])
    engine = Engine(print)
    with pytest.raises(RegistryError, match=r"cannot pull .*manifest unknown"):
        engine.pull(IMAGE, print, "linux/amd64")
    with pytest.raises(RegistryError, match=r"cannot push .*manifest unknown"):
        engine.push("app", IMAGE, print)


@pytest.mark.parametrize(
    ("words", "attempts"),
    [
        ("service unavailable", 5),
        ("unknown error", 5),
        ("Rate exceeded", 5),
        ("blob upload unknown", 5),
        ("manifest invalid", 1),
        ("The repository with name 'app' does not exist in the registry", 1),
        ("denied", 1),
        ("tag 1 cannot be updated due to immutability settings", 1),
    ],
)
def test_a_fault_with_no_status_is_retried_unless_it_lasts(docker29, monkeypatch, words, attempts):
    """The text is that of moby's daemon/containerd/registry_errors.go."""
    monkeypatch.setenv("IMAGEBUILD_RETRY_WAIT", "0")
    docker29.stream = (200, [{"errorDetail": {"message": f"error from registry: {words}"}}])
    with pytest.raises(RegistryError, match=words):
        Engine(print).push("app", IMAGE, print)
    assert docker29.count("/push") == attempts


def test_a_failure_that_is_only_in_error_detail_fails_a_build(docker29):
    failure = {"errorDetail": {"code": 7, "message": "it failed"}}
    docker29.stream = (200, [{"aux": "dGV4dA=="}, {"aux": {"ID": DIGEST}}, failure])
    build = Build("FROM a\n", {}, {}, {"": "b:1"})
    assert Engine(print).build(build, print, "classic") == BuildFailure("it failed", 7)


@pytest.mark.parametrize(("networks", "mode"), [(["bridge"], "default"), (["my-bridge"], "none")])
def test_buildkit_gets_no_network_where_the_engine_has_no_bridge(docker29, networks, mode):
    docker29.networks = networks
    docker29.stream = (200, [{"id": "moby.image.id", "aux": {"ID": DIGEST}}])
    build = Build("FROM a\n", {}, {}, {"": "b:1"})
    assert Engine(print).build(build, print, "buildkit") is None
    assert docker29.count(f"POST .*/build.*networkmode={mode}") == 1


def test_the_route_follows_from_the_store_and_the_version_that_the_engine_gives(docker29):
    assert Engine(print).route(StepTraits(can_be_appended=True)) == "append"
    docker29.api = "1.45"
    assert Engine(print).route(StepTraits(can_be_appended=True)) == "classic"
    with pytest.raises(EngineError, match="needs Docker 28 or later"):
        Engine(print, builder="buildkit").require_builder(None)  # which comes before a pull


@pytest.mark.parametrize("address", ["me:hunter2@127.0.0.1", "127.0.0.1:port", "[::1", "me@"])
def test_a_bad_ssh_address_is_refused_and_not_repeated(project, address):
    refused = project.run("gc", "--dry-run", DOCKER_HOST=f"ssh://{address}")
    assert "hunter2" not in refused.expect(6, "ssh://USER@HOST:PORT").err + refused.out


@pytest.mark.parametrize(
    ("address", "is_far"),
    [
        ("ssh://me@builder.invalid", True),
        ("tcp://builder.invalid:2376", True),
        ("tcp://127.0.0.1:2376", False),
        ("unix:///run/user/1000/docker.sock", False),
    ],
)
def test_this_hosts_gpus_count_only_for_an_engine_on_it(monkeypatch, address, is_far):
    monkeypatch.setenv("DOCKER_HOST", address)
    assert is_remote() == is_far


def test_a_pull_that_fills_the_disk_names_the_engines_folder(docker29):
    docker29.stream = (200, [{"errorDetail": {"message": "write /a: no space left on device"}}])
    with pytest.raises(EngineError) as raised:
        Engine(print).pull(IMAGE, print, "linux/amd64")
    assert "/data/docker" in raised.value.problems[0].remedy
