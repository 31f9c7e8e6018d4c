"""imagebuild reaches a registry whenever the engine's settings let the engine reach it."""

import ssl

import pytest

from imagebuild.engine import insecure
from imagebuild.errors import RegistryError
from imagebuild.oci.session import Session
from tests.support.servers import Server, self_signed


class Empty(Server):
    """With `clients`, it asks for a certificate that this CA has signed."""

    def __init__(self, certificate=None, clients=None):
        super().__init__(certificate)
        self.clients = clients

    def _accept(self, context):
        if self.clients:
            context.verify_mode = ssl.CERT_REQUIRED
            context.load_verify_locations(self.clients)
        return super()._accept(context)

    def answer(self, request, body):
        return 200, {}, b"{}"


def ask(server, is_insecure):
    session = Session(server.address, print, lambda _: is_insecure)
    return session.request("GET", "app/tags/list", ("repository:app:pull",))


@pytest.fixture
def pair(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setenv("IMAGEBUILD_RETRY_WAIT", "0")
    return self_signed(tmp_path / "server.crt", tmp_path / "server.key")


@pytest.mark.filterwarnings("default")
def test_only_an_insecure_registry_may_sign_its_own_certificate(pair, recwarn):
    with Empty(pair) as server:
        with pytest.raises(RegistryError, match="cannot speak TLS"):
            ask(server, is_insecure=False)
        assert ask(server, is_insecure=True).url.startswith("https://")
    assert not [each for each in recwarn if "Unverified" in str(each.message)]


def test_a_client_certificate_is_taken_from_certs_d(pair, tmp_path):
    client = self_signed(tmp_path / "client.cert", tmp_path / "client.key")
    with Empty(pair, clients=client[0]) as server:
        folder = tmp_path / ".docker/certs.d" / server.address
        folder.mkdir(parents=True)
        (folder / "ca.crt").write_bytes(pair[0].read_bytes())
        with pytest.raises(RegistryError):
            ask(server, is_insecure=False)
        for path in client:
            (folder / path.name).write_bytes(path.read_bytes())
        assert ask(server, is_insecure=False).ok


@pytest.mark.parametrize(
    ("registry", "cidr", "is_listed"),
    [
        ("192.0.2.7:5000", "192.0.2.0/24", True),
        ("192.0.3.7:5000", "192.0.2.0/24", False),
        ("[2001:db8::7]:5000", "2001:db8::/32", True),
        ("localhost:5000", "0.0.0.0/0", True),
        ("localhost:5000", "127.0.0.0/8", False),
        ("named:5000", "127.0.0.0/8", True),
        ("docker.io", "0.0.0.0/0", False),
    ],
)
def test_a_registry_is_insecure_by_its_name_or_its_network(registry, cidr, is_listed):
    named = {"named:5000": {"Secure": False}, "docker.io": {"Secure": True}}
    config = {"IndexConfigs": named, "InsecureRegistryCIDRs": [cidr]}
    assert insecure.is_listed(registry, config) == is_listed
