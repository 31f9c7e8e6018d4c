"""What a registry's refusal says, and many threads on one session."""

import json
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
from hypothesis import given
from hypothesis import strategies as st

from imagebuild.errors import RegistryError
from imagebuild.host.tls import CONNECTIONS
from imagebuild.oci import refusals
from imagebuild.oci.refusals import ImmutableTag, Refusal
from imagebuild.oci.session import Session
from tests.support.servers import Server

SCOPES = ("repository:app:pull,push",)


def refusal_for(status, reply):
    with Server() as server, pytest.raises(Refusal) as raised:  # noqa: PT012
        server.fail("", status, body=json.dumps(reply).encode())
        Session(server.address, print, lambda _: False).request("PUT", "app/manifests/1", SCOPES)
    return raised.value


@pytest.mark.parametrize(
    ("reply", "said"),
    [
        ({"errors": [{"message": "invalid", "detail": "unknown type"}]}, "invalid: unknown type"),
        ({"errors": [{"code": "BAD", "detail": {"tag": "1"}}]}, 'BAD: {"tag": "1"}'),
        ({"errors": [{"message": "a", "detail": {}}, {"message": "b", "detail": "b"}]}, "a; b"),
        ({"details": "wrong\npassword"}, "wrong password"),
        ({"errors": [{"detail": "at https://a/b?Signature=secret"}]}, "at https://a/b?..."),
        (["no", "errors"], "Bad Request"),
    ],
)
def test_a_refusal_shows_every_message_with_its_detail(reply, said):
    assert refusal_for(400, reply).problems[0].message.endswith(f"HTTP 400, {said}")


_KEYS = st.sampled_from(["errors", "message", "code", "detail", "details"])
_REPLIES = st.recursive(
    st.none() | st.integers() | st.text(),
    lambda inner: st.lists(inner) | st.dictionaries(_KEYS, inner),
    max_leaves=8,
)


@given(_REPLIES)
def test_any_reply_is_explained_on_one_line(reply):
    assert not {"\n", "\r", "\x1b"} & set(refusals.explanation(json.dumps(reply).encode()))


@pytest.mark.parametrize(
    ("words", "kind", "remedy"),
    [
        ("tag 1 cannot be updated due to immutability settings", ImmutableTag, "Use a new tag"),
        ("The repository has enabled tag immutability", ImmutableTag, "Use a new tag"),
        ("Repository does not allow updating assets", ImmutableTag, "Use a new tag"),
        ("Quota has been exceeded on namespace", Refusal, "storage quota"),
        ("adding 1 GiB will exceed the configured upper limit", Refusal, "storage quota"),
    ],
)
def test_a_denial_by_a_rule_is_not_blamed_on_the_password(words, kind, remedy):
    refusal = refusal_for(403, {"errors": [{"code": "DENIED", "detail": words}]})
    assert (type(refusal), remedy in refusal.problems[0].remedy) == (kind, True)


class Crowded(Server):
    """Takes only its newest token, and answers only when every thread is waiting."""

    def __init__(self, threads=CONNECTIONS):
        super().__init__()
        self._server.socket.listen(CONNECTIONS)
        self.token, self.peers, self.everyone = None, set(), threading.Barrier(threads)

    def answer(self, request, body):
        self.peers.add(request.client_address)
        if request.path.startswith("/token"):
            self.token = str(self.count("/token"))
            return 200, {}, json.dumps({"token": self.token}).encode()
        is_known = request.headers["Authorization"] == f"Bearer {self.token}"
        self.everyone.wait(60)
        challenge = {"WWW-Authenticate": f'Bearer realm="{self.url}/token"'}
        return (200, {}, b"{}") if is_known else (401, challenge, b"")


def test_threads_share_their_connections_and_each_token(tmp_path, monkeypatch):
    monkeypatch.setenv("DOCKER_CONFIG", str(tmp_path))
    with Crowded() as server, ThreadPoolExecutor(CONNECTIONS) as pool:
        session = Session(server.address, print, lambda _: False)
        for tokens in (1, 2):
            answers = pool.map(lambda _: session.request("GET", "", SCOPES), range(CONNECTIONS))
            assert all(answer.ok for answer in answers)
            assert (server.count("/token"), len(server.peers)) == (tokens, CONNECTIONS)
            server.token = "expired"


def test_a_slow_request_gets_a_token_if_another_threads_has_expired_too(tmp_path, monkeypatch):
    monkeypatch.setenv("DOCKER_CONFIG", str(tmp_path))
    with Crowded(threads=1) as server:
        session = Session(server.address, print, lambda _: False)

        def meanwhile():
            session.request("GET", "quick", SCOPES)
            server.token = "expired"

        server.fail("slow", before=meanwhile)
        assert session.request("GET", "slow", SCOPES).ok


def test_a_registry_is_reached_through_the_proxy_of_the_environment(monkeypatch):
    with Server() as proxy:  # It knows no CONNECT, and says so.
        monkeypatch.setenv("https_proxy", proxy.url)
        monkeypatch.setenv("no_proxy", "other.test")
        monkeypatch.setenv("IMAGEBUILD_RETRY_WAIT", "0")
        with pytest.raises(RegistryError, match="Tunnel connection failed: 501"):
            Session("registry.test", print, lambda _: False).request("GET", "", SCOPES)
