"""HTTP servers on loopback that fail when they are told to."""

import base64
import http.client
import json
import re
import socket
import ssl
import subprocess
import threading
import time
import uuid
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qs, urlsplit


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def self_signed(certificate, key):
    command = "openssl req -x509 -nodes -newkey rsa:2048 -subj /CN=tests -addext"
    files = ["subjectAltName=IP:127.0.0.1", "-out", certificate, "-keyout", key]
    subprocess.run([*command.split(), *files], check=True, capture_output=True)
    return certificate, key


@dataclass
class Fault:
    """Answers the next `times` requests that match "METHOD /path"."""

    pattern: str
    status: int | None = None
    headers: dict = field(default_factory=dict)
    body: bytes = b""
    times: float = 1
    cut: bool = False
    """Closes the connection before the answer is whole."""
    before: object = None
    """Called first. With no status and no cut, the request is then served as usual."""


class Server:
    def __init__(self, certificate=None):
        self.faults, self.requests = [], []
        self.hang_ups = 0
        """How many of the next TLS handshakes are broken off."""
        self._lock = threading.Lock()
        self._server = ThreadingHTTPServer(("127.0.0.1", 0), _Handler)
        self._server.owner, self._server.handle_error = self, lambda *_: None
        if certificate:
            context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            context.load_cert_chain(*certificate)
            self._server.get_request = lambda: self._accept(context)
        self.address = f"127.0.0.1:{self._server.server_port}"
        self.url = f"{'https' if certificate else 'http'}://{self.address}"

    def __enter__(self):
        threading.Thread(target=self._server.serve_forever, args=(0.02,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self._server.shutdown()
        self._server.server_close()

    def _accept(self, context):
        connection, peer = self._server.socket.accept()
        if self.hang_ups and connection.recv(1, socket.MSG_PEEK) == b"\x16":
            self.hang_ups -= 1
            with connection:
                connection.recv(1 << 16)
            raise ConnectionAbortedError
        if connection.recv(1, socket.MSG_PEEK) != b"\x16":  # as Go's server and nginx answer
            with connection:
                connection.recv(1 << 16)
                connection.sendall(b"HTTP/1.0 400 Bad Request\r\n\r\nThis is an HTTPS server.\n")
            raise ConnectionAbortedError
        return context.wrap_socket(connection, server_side=True), peer

    def fail(self, pattern, status=None, **how):
        self.faults.append(Fault(pattern, status, **how))
        return self.faults[-1]

    def times_of(self, pattern):
        return [when for when, line in self.requests if re.search(pattern, line)]

    def count(self, pattern=""):
        return len(self.times_of(pattern))

    def serve(self, request, body):
        line = f"{request.command} {request.path}"
        with self._lock:
            self.requests.append((time.monotonic(), line))
            fault = next(
                (f for f in self.faults if f.times and re.search(f.pattern, line)), Fault("")
            )
            fault.times -= 1
        if fault.before:
            fault.before()
        if fault.status:
            request.answer(fault.status, fault.headers, fault.body)
        elif fault.cut and request.command != "GET":
            request.close_connection = True
        else:
            request.answer(*self.answer(request, body), cut=fault.cut)


class FileServer(Server):
    def __init__(self, folder):
        super().__init__()
        self.folder, self.password = folder, None
        folder.mkdir(exist_ok=True)

    def add(self, name, content):
        (self.folder / name).write_bytes(content)
        return f"{self.url}/{name}"

    def answer(self, request, body):
        if self.password and _basic(request) != self.password:
            return 401, {"WWW-Authenticate": 'Basic realm="tests"'}, b""
        path = self.folder / urlsplit(request.path).path.lstrip("/")
        headers = {"Content-Type": "text/html"} if request.path.endswith("/") else {}
        return (200, headers, path.read_bytes()) if path.is_file() else (404, {}, b"")


class Proxy(Server):
    """Stands before a real registry. `accounts` maps "user:password" to "pull" or "pull,push"."""

    def __init__(self, upstream, accounts=None, scheme="Basic", certificate=None):
        super().__init__(certificate)
        self.upstream, self.accounts, self.scheme = upstream, accounts, scheme
        self.tokens = {}

    def answer(self, request, body):
        if request.path.startswith("/token"):
            return self._token(request)
        if self.accounts is not None and not self._may(request):
            realm = f'{self.scheme} realm="{self.url}/token",service="tests"'
            return (
                401,
                {"WWW-Authenticate": realm},
                error("UNAUTHORIZED", "authentication required"),
            )
        headers = {k: ", ".join(request.headers.get_all(k)) for k in request.headers}
        headers.pop("Transfer-Encoding", None)
        headers["X-Forwarded-Proto"] = self.url.partition(":")[0]
        connection = http.client.HTTPConnection(self.upstream)
        try:
            connection.request(request.command, request.path, body, headers)
            response = connection.getresponse()
            return response.status, dict(response.headers), response.read()
        except OSError:
            return 502, {}, b"<html>Bad Gateway</html>"
        finally:
            connection.close()

    def _account(self, request):
        return self.accounts.get(_basic(request))

    def _token(self, request):
        if (rights := self._account(request)) is None:
            return 401, {}, error("UNAUTHORIZED", "wrong password")
        asked = (
            s.split(":")
            for each in parse_qs(urlsplit(request.path).query).get("scope", ())
            for s in each.split()
        )
        token = uuid.uuid4().hex
        self.tokens[token] = {
            (path, a) for _, path, actions in asked for a in actions.split(",") if a in rights
        }
        return 200, {}, json.dumps({"token": token, "expires_in": 300}).encode()

    def _may(self, request):
        action = "pull" if request.command in ("GET", "HEAD") else "push"
        if self.scheme == "Basic":
            return action in (self._account(request) or "")
        granted = self.tokens.get(request.headers.get("Authorization", "").removeprefix("Bearer "))
        path = re.match(r"/v2/(.+)/(blobs|manifests|tags)/", request.path)
        return granted is not None and (not path or (path[1], action) in granted)


class Immutable(Proxy):
    """Refuses to write or delete a tag that exists, even for the same digest, as "ecr" or "harbor".

    Tags that the regular expression `mutable` matches in full are exempt. `refused` lists the rest.
    """

    def __init__(self, upstream, like="ecr", mutable="", **options):
        super().__init__(upstream, **options)
        self.like, self.mutable, self.refused = like, mutable, []
        self._writing = threading.Lock()

    def answer(self, request, body):
        named = re.fullmatch(r"/v2/(.+)/manifests/(.+)", request.path)
        is_write = named and request.command in ("PUT", "DELETE")
        if not is_write or (self.accounts is not None and not self._may(request)):
            return super().answer(request, body)
        path, target = named.groups()
        with self._writing:
            if not (tag := self._protected(request.command, path, target)):
                return super().answer(request, body)
        self.refused.append(tag)
        if self.like == "harbor":
            return 412, {}, error("PRECONDITION", f"'{path}:{tag}' configured as immutable.")
        reason = "already exists and cannot be overwritten because the tag is immutable."
        return 400, {}, error("TAG_INVALID", f"The image tag '{tag}' {reason}")

    def _protected(self, method, path, target):
        from tests.support.registry import Repository  # which imports this module

        stored = Repository(self.upstream, path)
        if ":" not in target:
            tags = [target] if stored.digest(target) else []
        else:
            held = stored.digests() if method == "DELETE" else {}
            tags = [tag for tag, digest in held.items() if digest == target]
        return next((tag for tag in tags if not re.fullmatch(self.mutable, tag)), None)


def _basic(request):
    kind, _, value = request.headers.get("Authorization", "").partition(" ")
    return base64.b64decode(value).decode() if kind == "Basic" else None


def error(code, message):
    return json.dumps({"errors": [{"code": code, "message": message}]}).encode()


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_GET(self):
        self.server.owner.serve(self, self._body())

    do_HEAD = do_POST = do_PUT = do_PATCH = do_DELETE = do_GET

    def answer(self, status, headers, body, cut=False):
        """A list as the body is sent in chunks, as an engine streams its events."""
        self.send_response_only(status)
        if isinstance(body, list):
            self.send_header("Transfer-Encoding", "chunked")
            self.end_headers()
            self.wfile.writelines(b"%x\r\n%s\r\n" % (len(chunk), chunk) for chunk in [*body, b""])
            return
        headers = {"Content-Type": "application/json", **headers}
        if self.command != "HEAD" or "Content-Length" not in headers:
            headers["Content-Length"] = len(body)
        for name, value in headers.items():
            if name != "Transfer-Encoding":
                self.send_header(name, value)
        self.end_headers()
        if self.command != "HEAD":
            self.wfile.write(body[: len(body) // 2] if cut else body)
        self.close_connection |= cut

    def _body(self):
        if self.headers.get("Transfer-Encoding") != "chunked":
            return self.rfile.read(int(self.headers.get("Content-Length", 0)))
        chunks = []
        while size := int(self.rfile.readline(), 16):
            chunks.append(self.rfile.read(size + 2)[:-2])
        self.rfile.readline()
        return b"".join(chunks)

    def log_message(self, *_):
        pass
