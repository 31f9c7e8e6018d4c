"""The engine as another machine would offer it, on loopback, and only to the holder of a key."""

import asyncio
import os
import shutil
import ssl
import subprocess
import threading
from contextlib import contextmanager, suppress

from tests.support import registry
from tests.support.docker import SOCKET, SOCKET_MOUNT, wait_for
from tests.support.servers import free_port, self_signed


@contextmanager
def over_tls(folder):
    """Gives the variables that lead to it. All that it is sent goes to the file `sent`.

    Once there is a file `dead`, nothing gets through, and no connection is closed.
    """
    certificate, key = self_signed(folder / "cert.pem", folder / "key.pem")
    shutil.copy(certificate, folder / "ca.pem")
    context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH, cafile=certificate)
    context.load_cert_chain(certificate, key)
    context.verify_mode = ssl.CERT_REQUIRED

    async def relay(reader, writer):
        from_engine, to_engine = await asyncio.open_unix_connection(SOCKET)
        with suppress(asyncio.CancelledError):  # a client may keep its connection to the end
            await asyncio.gather(
                _copy(reader, to_engine, folder, sent.write), _copy(from_engine, writer, folder)
            )

    async def serve():
        server = await asyncio.start_server(relay, "127.0.0.1", port, ssl=context)
        listening.set()
        await asyncio.to_thread(done.wait)
        server.close()

    port, listening, done = free_port(), threading.Event(), threading.Event()
    with (folder / "sent").open("wb", buffering=0) as sent:
        thread = threading.Thread(target=asyncio.run, args=(serve(),))
        thread.start()
        try:
            assert listening.wait(60)
            yield {
                "DOCKER_HOST": f"tcp://127.0.0.1:{port}",
                "DOCKER_TLS_VERIFY": "1",
                "DOCKER_CERT_PATH": str(folder),
            }
        finally:
            done.set()
            thread.join()


async def _copy(reader, writer, folder, note=len):
    with suppress(OSError):
        while True:
            chunk = await reader.read(1 << 16)
            while (folder / "dead").exists():
                await asyncio.sleep(1)
            if not chunk:
                break
            note(chunk)
            writer.write(chunk)
            await writer.drain()
    writer.close()


@contextmanager
def over_ssh(folder):
    """Gives the variables that lead to it. Their ssh adds a line to `logins` at each start."""
    key, port = folder / "key", free_port()
    subprocess.run(["ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", key], check=True)
    (folder / "config").write_text(
        f"IdentityFile {key}\nIdentitiesOnly yes\nBatchMode yes\nLogLevel ERROR\n"
        f"UserKnownHostsFile {folder}/known\nStrictHostKeyChecking accept-new\n"
    )
    (folder / "ssh").write_text(
        f'#!/bin/sh\necho >>{folder}/logins\nexec {shutil.which("ssh")} -F {folder}/config "$@"\n'
    )
    (folder / "ssh").chmod(0o755)
    env = {"PORT": str(port), "PUBLIC_KEY": key.with_suffix(".pub").read_text()}
    with registry.container("sshd", env, mounts=[SOCKET_MOUNT]) as server:
        wait_for(lambda: b"Server listening" in server.logs())
        yield {
            "DOCKER_HOST": f"ssh://root@127.0.0.1:{port}",
            "PATH": f"{folder}:{os.environ['PATH']}",
        }
