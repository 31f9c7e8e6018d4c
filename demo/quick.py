"""`python -m demo.quick FOLDER`: builds, checks and pushes a small real stack, and then again.

The sources are downloaded to FOLDER. The registry lasts only as long as the demo.
"""

import json
import shlex
import socket
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from demo import debian, engine, sources

BUILDER_IMAGE = f"imagebuild.local/debian-quick-builder:{debian.SUITE}"
ARCHIVES = (
    "pool/main/r/rdma-core/rdma-core_56.1.orig.tar.gz",
    "pool/main/p/perftest/perftest_25.01.0+0.80.orig.tar.gz",
)
NEXT = """
The first run compiled {compiled} and released the image in {first:.0f} s.
The second found it in the registry, and compiled nothing, in {second:.1f} s.

What to try next:

  source .venv/bin/activate
  export IMAGEBUILD_SOURCE_DIR={folder}
  imagebuild show quick --recipes demo/recipes    # the recipe, with each value's origin
  $EDITOR demo/recipes/quick.yaml                 # change perftest's CFLAGS
  imagebuild plan quick --recipes demo/recipes    # only perftest is compiled again, and why
  imagebuild build quick --recipes demo/recipes
  make demo-full                                  # UCX, Open MPI and RCCL: over half an hour
"""


def main(folder: Path) -> None:
    if not engine.has(BUILDER_IMAGE):
        minimal = debian.ensure_image()
        print(f"Building {BUILDER_IMAGE}", file=sys.stderr)
        engine.build(Path(__file__).with_name("quick-builder"), BUILDER_IMAGE, BASE=minimal)
    sources.download(ARCHIVES, folder)

    with _registry() as address:
        command = ["build", "quick", "--push", "--recipes", "demo/recipes"]
        command += ["--source-dir", str(folder), "--repository", f"{address}/quick"]
        compiled, first = _run(command)
        compiled_again, second = _run(command)
    if compiled_again:
        raise SystemExit(f"The second run built {', '.join(compiled_again)} again.")
    names = " and ".join(name for name in compiled if not name.startswith("image"))
    print(NEXT.format(compiled=names or "nothing new", first=first, second=second, folder=folder))


def _run(arguments: list[str]) -> tuple[list[str], float]:
    """Run imagebuild as a user would. Give the steps that it built, and the seconds it took."""
    print(f"\n$ imagebuild {shlex.join(arguments)}", flush=True)
    evidence, began = Path(".cache/demo-evidence"), time.monotonic()
    command = [sys.executable, "-m", "imagebuild", *arguments, "--evidence", str(evidence)]
    if status := subprocess.call(command):
        raise SystemExit(status)
    [recipe] = json.loads((evidence / "result.json").read_text())["recipes"]
    built = [step["name"] for step in recipe["steps"] if step["action"] == "built"]
    return built, time.monotonic() - began


@contextmanager
def _registry() -> Iterator[str]:
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{probe.getsockname()[1]}"
    container = engine.client().containers.run(
        BUILDER_IMAGE,
        ["docker-registry", "serve", "/etc/registry.yml"],
        environment={"REGISTRY_HTTP_ADDR": address},
        network_mode="host",
        detach=True,
    )
    try:
        if not any(b"listening on" in line for line in container.logs(stream=True, follow=True)):
            raise SystemExit(f"The registry did not start:\n{container.logs().decode()}")
        yield address
    finally:
        container.remove(force=True)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
