"""A change to the last of three components that compile nothing, so that only overhead is timed."""

from collections.abc import Mapping
from functools import partial

from benchmarks.contenders import SCALED, Contender, Figure, Imagebuild
from benchmarks.lab import BASES, Lab, in_turn
from demo import engine

_COMPONENTS = ("ucx", "rccl", "anp")


def on_a_larger_base(lab: Lab, debian: str, scale: float, rounds: int) -> None:
    owner = "sizes"
    small = lab.base(debian, owner)
    large = f"{small}-large"
    copies = max(1, round(9 * scale))
    if not engine.has(large):
        engine.build(BASES / "larger", large, PARENT=small, COPIES=str(copies))
    contender = Imagebuild(lab, owner, with_cache=False)
    run(lab, "base", {"small": (contender, small), "large": (contender, large)}, rounds)
    lab.forget(owner)


def run(lab: Lab, part: str, entries: Mapping[str, tuple[Contender, str]], rounds: int) -> None:
    """Each entry is a contender with its base."""
    for number in range(1, rounds + 1):
        for name in in_turn(list(entries), number):
            lab.measure(f"{part}/{number}/{name}", partial(_changed, *entries[name], number))


def _changed(contender: Contender, base: str, number: int) -> Figure:
    """The build before the change is not timed. After the first round, it is cached."""
    _build(contender, base, "before")
    return _build(contender, base, f"round {number}")


def _build(contender: Contender, base: str, text: str) -> Figure:
    lab = contender.lab
    folder = lab.folder / "small"
    for name in _COMPONENTS:
        (folder / name).mkdir(parents=True, exist_ok=True)
        (folder / name / "file").write_text(text if name == _COMPONENTS[-1] else name)
    components = {
        f"{SCALED}{name}": {"path": name, "build": 'cp file "$PREFIX"'} for name in _COMPONENTS
    }
    document = {"base": {"image": base}, "components": components}
    return contender.build(lab.recipe(contender.owner, folder, document))
