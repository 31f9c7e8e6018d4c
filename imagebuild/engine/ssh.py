"""An engine behind `ssh://`, as a local socket.

The SDK's own transport logs in for each call, cannot break off a stream, and slows every start by
importing paramiko, even to call the ssh command.
"""

import atexit
import shlex
import shutil
import socket
import subprocess
import tempfile
import threading
from contextlib import suppress
from typing import Any
from urllib.parse import urlsplit

from docker.transport.unixconn import UnixHTTPAdapter

from imagebuild.errors import EngineError
from imagebuild.text.excerpt import printable

# Ctrl-C goes to ssh as well, whose end would pass for a fault of the engine.
_DEAF = ("sh", "-c", 'trap "" INT; exec "$@"', "sh")
_OPTIONS = ("-T", "-oConnectTimeout=30", "-oServerAliveInterval=30")


class Tunnel:
    """A socket of this user alone, which leads to the engine until the process ends."""

    def __init__(self, url: str) -> None:
        self._command = _command(url)
        self._said, self._has_ended = "", threading.Event()
        folder = tempfile.mkdtemp(prefix="imagebuild-")
        atexit.register(shutil.rmtree, folder, ignore_errors=True)
        self.path = f"{folder}/engine"
        self._listener = socket.socket(socket.AF_UNIX)
        self._listener.bind(self.path)
        self._listener.listen()
        threading.Thread(target=self._serve, daemon=True).start()

    def complaint(self) -> str:
        """The last words of an ssh that has ended."""
        self._has_ended.wait(2)
        return printable(self._said.strip().rpartition("\n")[2])

    def _serve(self) -> None:
        while True:
            # The caller sees its connection close, and reports that.
            with suppress(OSError), self._listener.accept()[0] as connection:
                ends = connection.fileno()
                ssh = subprocess.Popen(
                    self._command, stdin=ends, stdout=ends, stderr=subprocess.PIPE
                )
                threading.Thread(target=self._hear, args=(ssh,), daemon=True).start()

    def _hear(self, ssh: "subprocess.Popen[bytes]") -> None:
        self._said = ssh.communicate()[1].decode(errors="replace")
        self._has_ended.set()


class OnePool(UnixHTTPAdapter):
    """The SDK keeps connections apart by URL, and each new one is a login."""

    def get_connection(self, url: Any, proxies: Any = None) -> Any:
        return super().get_connection("engine", proxies)


def _command(url: str) -> list[str]:
    try:
        parts = urlsplit(url)
        port, host = parts.port, parts.hostname
    except ValueError:
        host = None
    if not host or parts.password is not None:
        remedy = "Write it as ssh://USER@HOST:PORT, with no password, and log in with a key."
        raise EngineError("cannot use the engine's ssh address", remedy=remedy)
    if shutil.which("ssh") is None:
        raise EngineError(f"the engine at {url} needs the ssh command", remedy="Install OpenSSH.")
    login = [f"-l{parts.username}"] * bool(parts.username) + [f"-p{port}"] * bool(port)
    its_socket = [f"--host=unix://{parts.path}"] * bool(parts.path.strip("/"))
    dial = shlex.join(["docker", *its_socket, "system", "dial-stdio"])
    # As it was typed: `hostname` is in lower case, and the names in ssh's config need not be.
    name = host if ":" in host else parts.netloc.rpartition("@")[2].partition(":")[0]
    return [*_DEAF, "ssh", *_OPTIONS, *login, "--", name, dial]
