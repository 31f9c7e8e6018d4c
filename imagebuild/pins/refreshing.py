"""`--refresh`: what is meant to move is taken as it is now, and the lock stays as it is."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace

from imagebuild.errors import Problem, SourceError
from imagebuild.events import Warned
from imagebuild.pin_types import Lock, PinChange, PinKey, Pins
from imagebuild.pins.pulling import pulled
from imagebuild.pins.resolver import PinResolver
from imagebuild.pins.target import Target
from imagebuild.recipe.source import GitRef
from imagebuild.recipe.stack import Stack
from imagebuild.steps import apt
from imagebuild.steps.reasons import Inputs
from imagebuild.tasks import TaskLog
from imagebuild.text import excerpt
from imagebuild.text.secrets import without_secrets


@dataclass(frozen=True)
class Refreshed:
    pins: Pins
    lock: Lock
    """The same, as it can be kept."""
    moved: tuple[PinChange, ...]
    """Since the recipe's lock."""


@dataclass(frozen=True)
class Refresher:
    resolver: PinResolver
    _packages: dict[PinKey, dict[str, str]] = field(default_factory=dict)

    def refresh(self, target: Target, tasks: TaskLog) -> Refreshed:
        """A git tag or an archive that has changed is no update, and keeps its pin."""
        stack, held = target.stack, self.resolver.complete(target)
        before = {"base": held.base, "builder": held.builder, **held.sources}
        requests = dict(self.resolver.lockable(stack, target.locks.read()))
        now = {
            name: self.resolver.now(stack, name) if _may_move(stack, name) else before[name] or ""
            for name in requests
        }
        base = now.get("base", held.base or "")
        pins = replace(
            held,
            base=base,
            builder=now.get("builder", held.builder),
            sources={name: now.get(name, pin) for name, pin in held.sources.items()},
            packages=self._resolved_packages(stack, base, tasks),
        )
        lock = {requests[name]: pin for name, pin in now.items()}
        if pins.packages:
            lock[apt.request(stack, base)] = " ".join(apt.as_words(pins.packages))
        moved = (
            PinChange(name, requests[name].subject, before[name], pin)
            for name, pin in now.items()
            if pin != before[name]
        )
        return Refreshed(pins, lock, tuple(moved))

    def _resolved_packages(self, stack: Stack, base: str, tasks: TaskLog) -> dict[str, str]:
        request = apt.request(stack, base)
        if apt.of_image(stack) and request not in self._packages:
            image = pulled(stack.base, base, tasks, offline=False)
            with tasks.start("apt versions", "asking the base's mirrors") as task:
                if tasks.services.engine.run(image.id, apt.job(stack), task.output).status != 0:
                    raise SourceError(
                        "apt cannot tell the versions of the run-time packages",
                        where=task.log,
                        details=map(without_secrets, excerpt.of_failure(task.lines())),
                        remedy="Check their names, the base's mirrors, and --network.",
                    )
                # Not an error: a vendor's base may name a source that only the vendor can reach.
                for line in (line for line in task.lines() if line.startswith("W: Failed")):
                    said = excerpt.printable(without_secrets(line[3:]))
                    tasks.services.emit(Warned(Problem(f"apt may miss updates: {said}")))
                self._packages[request] = apt.resolved(task.lines())
        return self._packages.get(request, {})


def package_moves(now: Mapping[str, str], earlier: Iterable[Inputs]) -> Iterator[PinChange]:
    """No lock holds these, so they are set against the last refreshed build of the apt step."""
    before: Mapping[str, str] = next(filter(None, map(apt.from_inputs, earlier)), {})
    for name in sorted({*now, *before}) if before else ():
        if before.get(name) != now.get(name):
            yield PinChange("apt", name, before.get(name), now.get(name))


def _may_move(stack: Stack, name: str) -> bool:
    if name in stack.images:
        return True
    return isinstance(source := stack.components[name].source, GitRef) and source.kind == "branch"
