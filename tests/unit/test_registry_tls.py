"""imagebuild reaches a registry whenever the engine's settings let the engine reach it."""

import socket
import ssl

import pytest
from urllib3.util import connection

from imagebuild.engine import insecure
from imagebuild.errors import RegistryError, SourceError
from imagebuild.host import tls
from imagebuild.oci.session import Session
from imagebuild.sources.download import download
from tests.support.servers import Server, self_signed

SCOPES = ("repository:app:pull",)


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
    return session.request("GET", "app/tags/list", SCOPES)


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
        stranger = Session(server.address, print, lambda _: False, is_anonymous=True)
        assert not stranger.may_read("app/tags/list", SCOPES, {})

        (folder / "client.key").write_text("not a key")
        with pytest.raises(RegistryError) as raised:
            ask(server, is_insecure=False)
        assert "a readable client.key" in raised.value.problems[0].remedy


@pytest.mark.parametrize("store", ["the distribution's", "SSL_CERT_FILE", "REQUESTS_CA_BUNDLE"])
def test_registries_and_downloads_trust_the_systems_cas(pair, tmp_path, monkeypatch, store):
    for name in ("SSL_CERT_FILE", "REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE"):
        monkeypatch.delenv(name, raising=False)
    with Empty(pair) as server:
        with pytest.raises(SourceError, match="certificate verify failed"):
            download(server.url, tmp_path / "file")
        if store.isupper():
            monkeypatch.setenv(store, str(pair[0]))
        else:
            monkeypatch.setattr(tls, "_SYSTEM_BUNDLES", [tmp_path / "missing", pair[0]])
        assert ask(server, is_insecure=False).ok
        download(server.url, tmp_path / "file")
        with pytest.raises(SourceError, match="mismatch"):
            download(server.url.replace("127.0.0.1", "localhost"), tmp_path / "file")


@pytest.fixture
def ports(pair, monkeypatch):
    """Maps the ports of any host to servers of the test. The rest refuse connections."""
    servers = {}

    def connect(address, *_, **__):
        if address[1] not in servers:
            raise ConnectionRefusedError
        host, port = servers[address[1]].address.split(":")
        return socket.create_connection((host, int(port)))

    monkeypatch.setenv("no_proxy", "*")
    monkeypatch.setattr(connection, "create_connection", connect)
    return servers


@pytest.mark.parametrize("is_insecure", [True, False])
def test_only_an_insecure_registry_is_tried_on_port_80(ports, is_insecure):
    session = Session("registry.test", print, lambda _: is_insecure)
    with Empty() as ports[80]:
        if is_insecure:
            assert session.request("GET", "", SCOPES).url == "http://registry.test/v2/"
        else:
            with pytest.raises(RegistryError, match="cannot reach"):
                session.request("GET", "", SCOPES)
        assert ports[80].count() == is_insecure


@pytest.mark.filterwarnings("default")
@pytest.mark.parametrize("name", ["registry.test", "localhost"])
def test_a_registry_that_was_down_is_found_on_port_443(ports, pair, name):
    with Empty(pair) as server:
        session = Session(name, lambda _retry: ports.update({443: server}), lambda _: True)
        assert session.request("GET", "", SCOPES).url == f"https://{name}/v2/"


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
