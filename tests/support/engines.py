"""Runs the engine contract on a second engine: `python -m tests.support.engines NAME`.

NAME is `podman`, or one of DOCKERS.

It needs root. The engine, its registry and the tests run in a network namespace and a mount
namespace of their own, with their own folders, so the machine's engine is left as it is.
"""

import json
import os
import shutil
import subprocess
import sys
import tempfile
from contextlib import ExitStack, contextmanager
from pathlib import Path

import docker as sdk

from tests.support import docker
from tests.support.images import TESTS, image
from tests.support.project import OWN_ENGINE

CACHE = TESTS.parent / ".cache"
IMAGES = ("tiny", "registry")
DOCKERS = {
    "containerd": {"debian": "unstable", "containerd_store": True},
    "containerd-old": {"debian": "stable", "containerd_store": True},
    "overlay2": {"debian": "unstable", "containerd_store": False},
}


def prepare(name):
    """Does all that needs the network or the machine's engine."""
    if name in DOCKERS and not (CACHE / "engines").exists():
        docker.extract(image("dockerd"), "/engines", CACHE)
    if name == "podman" and not (CACHE / "podman").exists():
        installer = next(filter(shutil.which, ("micromamba", "mamba", "conda")))
        options = ["--quiet", "--yes", "--override-channels", "--channel=conda-forge"]
        subprocess.run(
            [installer, "create", *options, "-p", CACHE / "podman", "podman"], check=True
        )
    subprocess.run(["docker", "save", "-o", CACHE / "images.tar", *map(image, IMAGES)], check=True)


def docker_commands(name, folder, socket):
    (folder / "containerd.toml").write_text(
        f"""
        version = 2
        root = "{folder}/containerd"
        state = "{folder}/containerd-state"
        disabled_plugins = ["io.containerd.grpc.v1.cri", "io.containerd.internal.v1.opt"]
        grpc.address = "{folder}/containerd.sock"
        """
    )
    settings = {
        "data-root": f"{folder}/data",
        "exec-root": f"{folder}/exec",
        "pidfile": f"{folder}/pid",
        "hosts": [f"unix://{socket}"],
        "containerd": f"{folder}/containerd.sock",
        "cgroup-parent": "/imagebuild-tests",
        "bridge": "none",
        "iptables": False,
        "ip-forward": False,
        "userland-proxy": False,
        "features": {"containerd-snapshotter": DOCKERS[name]["containerd_store"]},
    }
    (folder / "daemon.json").write_text(json.dumps(settings))
    os.environ["PATH"] = f"{CACHE}/engines/{DOCKERS[name]['debian']}:{os.environ['PATH']}"
    return [
        ["containerd", "--config", folder / "containerd.toml"],
        ["dockerd", "--config-file", folder / "daemon.json"],
    ]


def podman_commands(folder, socket):
    os.environ["REGISTRY_PORT"] = "5000"
    os.environ["PATH"] = f"{CACHE}/podman/bin:{os.environ['PATH']}"
    config = folder / ".config/containers"
    config.mkdir(parents=True)
    # The tests' images are not signed, and their registry speaks plain HTTP.
    (config / "policy.json").write_text('{"default": [{"type": "insecureAcceptAnything"}]}')
    (config / "registries.conf").write_text(
        '[[registry]]\nlocation = "127.0.0.1:5000"\ninsecure = true\n'
    )
    # Its default limits are higher than a sandbox's root may set.
    (config / "containers.conf").write_text(
        f"""
        [containers]
        netns = "host"
        default_ulimits = ["nofile=4096:4096", "nproc=4096:4096"]
        [engine]
        cgroup_manager = "cgroupfs"
        events_logger = "file"
        tmp_dir = "{folder}/tmp"
        """
    )
    os.environ["CONTAINERS_CONF_OVERRIDE"] = str(config / "containers.conf")
    storage = [f"--root={folder}/data", f"--runroot={folder}/run"]
    service = ["system", "service", "--time=0", f"unix://{socket}"]
    return [["env", f"HOME={folder}", "podman", *storage, *service]]


@contextmanager
def running(command, log):
    with subprocess.Popen(command, stdout=log, stderr=log) as process:
        try:
            yield
        finally:
            process.terminate()


@contextmanager
def started(name, folder):
    """Runs the engine, and points DOCKER_HOST at it. Only for use inside the new namespaces."""
    subprocess.run(["ip", "link", "set", "lo", "up"], check=True)
    subprocess.run(["mount", "-t", "tmpfs", "run", "/run"], check=True)
    socket = folder / "engine.sock"
    if name == "podman":
        commands = podman_commands(folder, socket)
    else:
        commands = docker_commands(name, folder, socket)
    with ExitStack() as stack:
        log = stack.enter_context((CACHE / f"{name}.log").open("w"))
        for command in commands:
            stack.enter_context(running(command, log))
        docker.wait_for(socket.exists)
        os.environ["DOCKER_HOST"] = os.environ[OWN_ENGINE] = f"unix://{socket}"
        yield


def run_inside(name, folder, arguments):
    with started(name, folder):
        client = sdk.from_env(timeout=600)
        with (CACHE / "images.tar").open("rb") as images:
            list(client.api.load_image(images))
        print(f"{name}: version {client.version()['Version']}, storage {client.info()['Driver']}")
        files = [TESTS / f"engine/test_{each}.py" for each in ("contract", "containerd_store")]
        tests = [sys.executable, "-m", "pytest", *files, *arguments]
        return subprocess.call(tests, env=os.environ | {"CI": "true"})


if __name__ == "__main__":
    if sys.argv[1] == "--inside":
        sys.exit(run_inside(sys.argv[2], Path(sys.argv[3]), sys.argv[4:]))
    CACHE.mkdir(exist_ok=True)
    prepare(sys.argv[1])
    with tempfile.TemporaryDirectory(prefix="engine-") as scratch:
        inside = [sys.executable, "-m", __spec__.name, "--inside", sys.argv[1], scratch]
        sys.exit(subprocess.call(["unshare", "--net", "--mount", *inside, *sys.argv[2:]]))
