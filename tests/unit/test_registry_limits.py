"""What is said before an upload to GHCR. The engine is a stand-in, so nothing is uploaded."""

import json

import pytest

from imagebuild.engine.engine import Engine
from imagebuild.oci.reference import Reference
from tests.unit.test_engine_replies import PUSHED, Docker29


@pytest.mark.parametrize(
    ("registry", "size", "remedy"),
    [
        ("ghcr.io", 12e9, "use another registry"),
        ("ghcr.io", 6e9, "up to 10 MB/s."),
        ("ghcr.io", 1e9, None),
        ("127.0.0.1:1", 12e9, None),
    ],
)
def test_a_large_layer_is_warned_of_first(monkeypatch, tmp_path, registry, size, remedy):
    said = []
    with Docker29() as server:
        monkeypatch.setenv("DOCKER_HOST", f"tcp://{server.address}")
        monkeypatch.setenv("DOCKER_CONFIG", str(tmp_path))
        server.stream = (200, [PUSHED])
        server.fail("/history", 200, body=json.dumps([{"Size": 5}, {"Size": size}]).encode())
        engine = Engine(lambda event: said.append((event.problem, server.count("/push"))))
        engine.push("app", Reference.parse(f"{registry}/org/app:1"), print)
    assert len(said) == bool(remedy)
    for problem, pushes in said:
        assert (pushes, "10 GB a layer" in problem.message) == (0, True)
        assert remedy in problem.remedy
