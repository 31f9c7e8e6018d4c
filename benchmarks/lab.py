"""What a run works with: its folder, its bases, a registry, and the figures so far."""

import json
import os
import socket
import subprocess
import sys
import time
import uuid
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from statistics import mean
from typing import Any

from docker.errors import APIError

from benchmarks import pace
from demo import engine
from imagebuild.host import disk
from imagebuild.oci.names import INPUTS_LABEL

ROOT = Path(__file__).parents[1]
IMAGEBUILD = (sys.executable, "-m", "imagebuild")
_REGISTRY = "imagebuild.local/benchmark-registry"


@dataclass
class Lab:
    folder: Path
    registry: str
    mark: str
    figures: dict[str, Any]

    def measure(self, name: str, work: Callable[[], object]) -> Any:
        """The figure, which is kept at once: a run that is cut off goes on from there."""
        if name not in self.figures:
            cut_off = self.figures.setdefault("cut off", [])
            cut_off.append(name)
            self._save()
            with pace.sampled() as samples:
                self.figures[name] = work()
            self.figures.setdefault("pace", {})[name] = round(mean(samples), 4)
            cut_off.remove(name)
            print(f"{name}: {self.figures[name]}", flush=True)
            self._save()
        return self.figures[name]

    def base(self, parent: str, name: str, gcc: int = 14) -> str:
        tag = f"imagebuild.local/benchmark-base:{self.mark}-{name}"
        if not engine.has(tag):
            context = Path(__file__).with_name("bases")
            engine.build(context, tag, PARENT=parent, GCC=str(gcc), MARK=f"{self.mark}-{name}")
        return tag

    def forget_images(self) -> None:
        """Removes what imagebuild has made in this run. The bases stay."""
        api = engine.client().api
        bases = {each["Id"] for each in api.images(filters={"label": "imagebuild.benchmark"})}
        for image in sorted(api.images(), key=lambda each: -each["Created"]):
            inputs = json.loads((image["Labels"] or {}).get(INPUTS_LABEL, "{}"))
            for name in (*(image["RepoTags"] or ()), *(image["RepoDigests"] or ())):
                if inputs.get("base") in bases or name.endswith(f"-of-bench-{self.mark}"):
                    with suppress(APIError):  # it went with another name
                        api.remove_image(name)

    def seconds_for_an_instruction(self, base: str) -> float:
        """What the classic builder takes for one that does nothing."""
        context, count = self.folder / "empty", 5
        context.mkdir(exist_ok=True)
        (context / "Dockerfile").write_text(f"FROM {base}\n" + "ENV NOTHING=1\n" * count)
        command = ["docker", "build", "--no-cache", "--quiet", "."]
        seconds, image = timed(command, context, DOCKER_BUILDKIT="0")
        engine.client().api.remove_image(image.strip())
        return round(seconds / count, 2)

    def _save(self) -> None:
        disk.write(self.folder / "figures.json", json.dumps(self.figures, indent=2).encode())


@contextmanager
def opened(folder: Path, debian: str) -> Iterator[Lab]:
    """The registry's container outlasts the run, so that a later one finds what it held."""
    folder.mkdir(parents=True, exist_ok=True)
    kept = folder / "figures.json"
    figures = json.loads(kept.read_text()) if kept.exists() else {}
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        address = figures.setdefault("registry", f"127.0.0.1:{probe.getsockname()[1]}")
    mark = figures.setdefault("mark", uuid.uuid4().hex[:8])
    if not engine.has(_REGISTRY):
        engine.build(ROOT / "tests/images/registry", _REGISTRY, DEBIAN=debian)
    containers, name = engine.client().containers, f"imagebuild-benchmark-{mark}"
    [registry] = containers.list(all=True, filters={"name": name}) or [
        containers.create(
            _REGISTRY, name=name, network_mode="host", environment={"REGISTRY_HTTP_ADDR": address}
        )
    ]
    registry.start()
    try:
        yield Lab(folder, address, mark, figures)
    finally:
        registry.stop(timeout=1)


def timed(command: Sequence[object], cwd: Path, **env: str) -> tuple[float, str]:
    """The seconds that it took, and what it printed."""
    began = time.monotonic()
    done = subprocess.run(
        list(map(str, command)), cwd=cwd, env=os.environ | env, capture_output=True, text=True
    )
    if done.returncode:
        raise SystemExit(f"{command} failed:\n{done.stdout[-3000:]}\n{done.stderr[-3000:]}")
    return round(time.monotonic() - began, 2), done.stdout
