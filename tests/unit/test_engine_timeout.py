"""How long imagebuild waits for an engine that says nothing during a push."""

import json
import time

import pytest

from imagebuild.engine.connection import connect
from imagebuild.engine.engine import Engine
from imagebuild.errors import EngineError, UsageError
from imagebuild.oci.reference import Reference
from tests.support.servers import Server

DIGEST = f"sha256:{'d' * 64}"


class SlowEngine(Server):
    def answer(self, request, body):
        if request.path.partition("?")[0].endswith("/push"):
            time.sleep(2)
            return 200, {}, [json.dumps({"aux": {"Digest": DIGEST}}).encode() + b"\n"]
        return 200, {}, b'{"ApiVersion": "1.41"}'


@pytest.fixture
def push(monkeypatch, tmp_path):
    with SlowEngine() as server:
        monkeypatch.setenv("DOCKER_HOST", f"tcp://{server.address}")
        monkeypatch.setenv("DOCKER_CONFIG", str(tmp_path))
        monkeypatch.delenv("IMAGEBUILD_ENGINE_TIMEOUT", raising=False)
        image = Reference.parse(f"{server.address}/app:1")
        yield lambda: Engine(print).push("app", image, print)


def test_by_default_a_silent_engine_is_given_an_hour(push):
    assert connect().timeout == 3600
    assert push() == DIGEST


def test_a_push_that_is_silent_past_the_timeout_fails(push, monkeypatch):
    monkeypatch.setenv("IMAGEBUILD_ENGINE_TIMEOUT", "1")
    with pytest.raises(EngineError, match=r"could not push .*timed out"):
        push()


@pytest.mark.parametrize("text", ["soon", "0", "-5", "1.5", "inf", "9" * 30])
def test_an_invalid_timeout_is_refused(push, monkeypatch, text):
    monkeypatch.setenv("IMAGEBUILD_ENGINE_TIMEOUT", text)
    with pytest.raises(UsageError, match="IMAGEBUILD_ENGINE_TIMEOUT must be whole seconds"):
        push()
