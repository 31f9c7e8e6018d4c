"""The real cosign, with no internet, on registries that let no tag be overwritten."""

import base64
import json
import socket
import subprocess

import pytest

from imagebuild.oci.cosign import Cosign
from imagebuild.oci.reference import Reference
from imagebuild.oci.refusals import ImmutableTag
from tests.support import programs, registry
from tests.support.servers import Immutable

SBOM = b'{"bomFormat": "CycloneDX", "specVersion": "1.6"}'
DEFINITION = {"buildType": "https://example.org/build", "externalParameters": {"recipe": "app"}}
PREDICATE = {"buildDefinition": DEFINITION, "runDetails": {"builder": {"id": "tests"}}}
PROVENANCE = json.dumps({"predicate": PREDICATE}).encode()


@pytest.fixture
def signer(monkeypatch, tmp_path):
    """All that cosign asks of the internet goes to a socket here, which must stay unused."""
    program = programs.required("cosign")
    with socket.create_server(("127.0.0.1", 0)) as internet:
        proxy = f"http://127.0.0.1:{internet.getsockname()[1]}"
        env = {"PATH": programs.path(), "HOME": str(tmp_path), "HTTPS_PROXY": proxy}
        for name, text in (env | {"COSIGN_PASSWORD": "s3cret"}).items():
            monkeypatch.setenv(name, text)
        subprocess.run([program, "generate-key-pair"], cwd=tmp_path, check=True)
        yield Cosign.with_key(str(tmp_path / "cosign.key"), tmp_path, lambda _: False)
        internet.setblocking(False)
        with pytest.raises(BlockingIOError):
            internet.accept()


def published(bases, stored, proxy):
    bases.publish(bases.new(), f"{stored}:1")
    return Reference.parse(f"{proxy.address}/{stored.path}@{stored.digest('1')}")


def test_with_referrers_no_tag_is_needed_and_nothing_is_made_twice(signer, bases, tmp_path):
    said = []
    with registry.with_referrers() as address, Immutable(address) as proxy:
        stored = registry.Repository(address, "tests/app")
        image = published(bases, stored, proxy)
        signer.sign(image, SBOM, said.append, PROVENANCE)
        proxy.requests.clear()
        signer.sign(image, SBOM, said.append, PROVENANCE)
        assert (proxy.count("PUT"), stored.tags()) == (0, {"1"})
        options = [f"--key={tmp_path}/cosign.pub", "--insecure-ignore-tlog", str(image)]
        command = ["cosign", "verify-attestation", "--type=slsaprovenance1", *options]
        envelope = json.loads(subprocess.run(command, capture_output=True, check=True).stdout)
    statement = json.loads(base64.b64decode(envelope["payload"]))
    assert statement["predicateType"] == "https://slsa.dev/provenance/v1"
    assert statement["predicate"]["buildDefinition"] == DEFINITION
    assert "deprecated" not in "".join(said)


def test_without_referrers_the_error_names_the_tags_to_exempt(signer, bases, repository):
    with Immutable(repository.address) as proxy:
        image = published(bases, repository, proxy)
        with pytest.raises(ImmutableTag) as raised:
            signer.sign(image, SBOM, print, PROVENANCE)
        assert "sha256-*" in raised.value.problems[0].remedy
        proxy.mutable = "sha256-.*"
        signer.sign(image, SBOM, print, PROVENANCE)
        proxy.requests.clear()
        signer.sign(image, SBOM, print, PROVENANCE)
        assert not proxy.count("PUT")
