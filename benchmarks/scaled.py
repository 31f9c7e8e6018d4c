"""The history mix, on a stack of the real one's shape whose compiles are shorter."""

import shutil
from collections.abc import Collection
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import yaml

from benchmarks.contenders import SCALED, Contender
from benchmarks.lab import Lab, timed
from demo import engine

SECONDS = {"ainic": 0, "ucx": 18, "openmpi": 40, "rccl": 77, "anp": 5, "rccl-tests": 10, "app": 40}
_NEEDS = {"openmpi": ["ucx"], "anp": ["ainic", "rccl"], "rccl-tests": ["openmpi", "rccl"]}
_BUILD = """\
ls *.c | xargs -P "$JOBS" -n 1 gcc -O2 -fPIC -c
# Serial, and from a pipe, which no compiler cache takes.
for _ in $(seq {serial}); do gcc -O2 -c -x c -o /dev/null - <0.c; done
gcc -shared -o "${{PREFIX:-$OUT}}/lib{name}.so" *.o
"""


@dataclass(frozen=True)
class Change:
    count: int
    """How many of the history's 41 were of this kind."""
    needs: tuple[str, ...]
    """What truly has to be compiled."""
    component: str = ""
    share: float = 0
    """Of the component's files that differ. At least one does."""


# In the order in which they are run: a new toolchain empties every compiler cache, so it is last.
CHANGES = {
    "application pin": Change(22, ("app",), "app", 0.2),
    "apt package": Change(4, ()),
    "AINIC bundle": Change(3, ("ainic", "anp"), "ainic", 1),
    "ANP patch": Change(2, ("anp",), "anp"),
    "RCCL ref": Change(1, ("rccl", "anp", "rccl-tests"), "rccl", 1),
    "ANP ref": Change(1, ("anp",), "anp", 1),
    "UCX version": Change(1, ("ucx", "openmpi", "rccl-tests"), "ucx", 1),
    "base, with a builder": Change(0, ()),
    "base, same toolchain": Change(0, tuple(SECONDS)),
    "base, new toolchain": Change(7, tuple(SECONDS)),
}
_GCC = {"warm": 13, "fresh": 12}
_PACKAGES = {"warm": "numactl", "fresh": "hello"}


def run(
    lab: Lab, contenders: dict[str, Contender], debian: str, scale: float, changes: Collection[str]
) -> None:
    base = lab.base(debian, "scaled")
    stack = _Stack(
        lab, debian, base, scale / lab.measure("seconds for a file", partial(_calibrate, lab, base))
    )
    for name, contender in contenders.items():
        lab.measure(f"scaled/{name}/cold", partial(contender.build, stack.recipe()))
        has_it = (each for each in CHANGES if name == "imagebuild" or "builder" not in each)
        for change in (each for each in has_it if each in changes):
            for runner in ("warm", "fresh"):
                lab.measure(
                    f"scaled/{name}/{runner}/{change}",
                    partial(stack.time, contender, change, runner),
                )


@dataclass
class _Stack:
    lab: Lab
    debian: str
    base: str
    files_a_second: float

    def time(self, contender: Contender, change: str, runner: str) -> float:
        """Each change starts from the unchanged stack, and each runner gets a change of its own."""
        contender.build(self.recipe())
        recipe = self.recipe(change, runner)
        if runner == "fresh":
            contender.become_fresh()
        return contender.build(recipe)

    def recipe(self, change: str = "", runner: str = "") -> Path:
        folder, cores = self.lab.folder / "scaled", engine.client().info()["NCPU"]
        shutil.rmtree(folder, ignore_errors=True)
        components: dict[str, Any] = {}
        for name, seconds in SECONDS.items():
            serial = round(seconds / 2 * self.files_a_second) if name == "rccl" else 0
            count = max(1, (round(seconds * self.files_a_second) - serial) * cores)
            touched = CHANGES[change] if change and CHANGES[change].component == name else None
            differing = max(1, round(count * touched.share)) if touched else 0
            (folder / name).mkdir(parents=True)
            for number in range(count):
                mark = f"{self.lab.mark} {f'{change} {runner}' * (number < differing)}"
                (folder / name / f"{number}.c").write_text(
                    _source(f"{name}_{number}".replace("-", "_"), mark, bool(seconds))
                )
            build = _BUILD.format(serial=serial, name=name)
            components[name] = {
                "path": name,
                "build": build,
                "needs": [f"{SCALED}{need}" for need in _NEEDS.get(name, ())],
                "minutes": seconds / 60 or 0.01,
            }
        for name in ("ainic", "app"):
            components[name] |= {"kind": "system", "install": 'cp "$OUT"/*.so /usr/lib'}

        renamed = {f"{SCALED}{name}": each for name, each in components.items()}
        document: dict[str, Any] = {"base": {"image": self.base}, "components": renamed}
        document["apt"] = ["jq", _PACKAGES[runner]] if change == "apt package" else ["jq"]
        if change.startswith("base"):
            gcc = _GCC[runner] if "new" in change else 14
            document["base"]["image"] = self.lab.base(
                self.debian, f"{runner}-{change.split()[-2]}", gcc
            )
            document |= {"builder": self.base} if "builder" in change else {}
        path = folder / f"bench-{self.lab.mark}.yaml"
        path.write_text(yaml.safe_dump(document))
        return path


def _source(name: str, mark: str, is_large: bool) -> str:
    body = "for (int i = 1; i < n; i++) if ((x[i] = x[i] * {0} + x[i / 2]) > 9) x[i - 1] = i % {0};"
    functions = (
        f"void {name}_{n}(long *x, int n) {{ {body.format(n + 3)} }}\n"
        for n in range(200 * is_large)
    )
    return f'const char {name}_mark[] = "{mark}";\n' + "".join(functions)


def _calibrate(lab: Lab, base: str) -> float:
    script = f"cat >/a.c <<'END'\n{_source('a', '', True)}END\n"
    script += "TIMEFORMAT=%R; time for _ in 1 2 3 4; do gcc -O2 -fPIC -c /a.c; done"
    (lab.folder / "calibrate.sh").write_text(script)
    command = f"docker run --rm --interactive {base} bash <calibrate.sh 2>&1"
    return float(timed(["bash", "-c", command], lab.folder)[1]) / 4
