"""An engine behind `ssh://`, as a local socket.

The SDK's own transport is not used. It logs in for each call, cannot cancel a stream, and slows
every start by importing paramiko.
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

# Ctrl-C reaches ssh too. If ssh exited, the interrupt would look like an engine failure.
_IGNORING_SIGINT = ("sh", "-c", 'trap "" INT; exec "$@"', "sh")
_OPTIONS = ("-T", "-oConnectTimeout=30", "-oServerAliveInterval=30")


class Tunnel:
    """A private Unix socket that forwards to the engine over ssh until this process ends."""

    def __init__(self, url: str) -> None:
        self._command = _command(url)
        self._stderr = ""
        self._has_ended = threading.Event()
        folder = tempfile.mkdtemp(prefix="imagebuild-")
        atexit.register(shutil.rmtree, folder, ignore_errors=True)
        self.path = f"{folder}/engine"
        self._listener = socket.socket(socket.AF_UNIX)
        self._listener.bind(self.path)
        self._listener.listen()
        threading.Thread(target=self._serve, daemon=True).start()

    def complaint(self) -> str:
        """Return the last line that ssh printed before it exited, or an empty string."""
        self._has_ended.wait(2)
        return printable(self._stderr.strip().rpartition("\n")[2])

    def _serve(self) -> None:
        while True:
            # After an error here, the client sees its connection close, and reports that.
            with suppress(OSError), self._listener.accept()[0] as connection:
                descriptor = connection.fileno()
                ssh = subprocess.Popen(
                    self._command, stdin=descriptor, stdout=descriptor, stderr=subprocess.PIPE
                )
                threading.Thread(target=self._collect_stderr, args=(ssh,), daemon=True).start()

    def _collect_stderr(self, ssh: "subprocess.Popen[bytes]") -> None:
        self._stderr = ssh.communicate()[1].decode(errors="replace")
        self._has_ended.set()


class OnePool(UnixHTTPAdapter):
    """An adapter with one pool for all URLs, since each new connection costs an ssh login."""

    def get_connection(self, url: Any, proxies: Any = None) -> Any:
        return super().get_connection("engine", proxies)


def _command(url: str) -> list[str]:
    """Return the ssh command whose input and output lead to the engine at `url`."""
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
    login = []
    if parts.username:
        login.append(f"-l{parts.username}")
    if port:
        login.append(f"-p{port}")
    remote_socket = [f"--host=unix://{parts.path}"] if parts.path.strip("/") else []
    dial = shlex.join(["docker", *remote_socket, "system", "dial-stdio"])
    # Keep the host's case: `hostname` lowers it, and names in ssh's config are case-sensitive.
    name = host if ":" in host else parts.netloc.rpartition("@")[2].partition(":")[0]
    return [*_IGNORING_SIGINT, "ssh", *_OPTIONS, *login, "--", name, dial]
