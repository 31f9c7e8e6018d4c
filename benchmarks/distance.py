"""A registry on loopback, made as slow to answer as one across a network."""

import socket
import socketserver
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress

DELAY = 0.02


@contextmanager
def delayed(address: str) -> Iterator[str]:
    """Yield the address of a relay that holds each request back for DELAY seconds."""
    host, _, port = address.partition(":")

    class Relay(socketserver.BaseRequestHandler):
        def handle(self) -> None:
            self.was_answered = True
            with socket.create_connection((host, int(port))) as upstream, suppress(OSError):
                for each in (upstream, self.request):
                    each.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                threading.Thread(target=self.answer, args=[upstream], daemon=True).start()
                while chunk := self.request.recv(1 << 16):
                    if self.was_answered:  # So this begins the next request.
                        self.was_answered = False
                        time.sleep(DELAY)
                    upstream.sendall(chunk)
                upstream.shutdown(socket.SHUT_RDWR)

        def answer(self, upstream: socket.socket) -> None:
            with suppress(OSError):
                while chunk := upstream.recv(1 << 16):
                    self.was_answered = True
                    self.request.sendall(chunk)

    with socketserver.ThreadingTCPServer(("127.0.0.1", 0), Relay) as server:
        server.daemon_threads = True
        server.socket.listen(128)
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield f"127.0.0.1:{server.server_address[1]}"
        finally:
            server.shutdown()
