"""A component's kept build tree: a container on the engine, and a note here of what it was sent."""

import json
import os
import re
import uuid
from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from dataclasses import dataclass, replace
from functools import cached_property
from hashlib import sha256
from pathlib import Path

from imagebuild.developing import scanning, scripts
from imagebuild.developing.notes import Note
from imagebuild.developing.scanning import Scan, Scanner
from imagebuild.engine import tar_stream
from imagebuild.engine.kept_containers import KeptContainer
from imagebuild.engine.types import BuildFailure
from imagebuild.events import Noted
from imagebuild.executor import preparing, step_log
from imagebuild.host import home, streams
from imagebuild.host.content import Content
from imagebuild.host.local_path import LocalPath
from imagebuild.pins.naming import about
from imagebuild.recipe.stack import Component
from imagebuild.results.machine import StoredItem
from imagebuild.results.recipe_result import Action, StepResult
from imagebuild.services import Services
from imagebuild.sources import lfs
from imagebuild.steps import derive, environment, keys
from imagebuild.steps.step import KeyedStep
from imagebuild.tasks import Task, TaskLog
from imagebuild.text.secrets import starred

_SLOTS = [f"/imagebuild-results/{number}" for number in range(4)]
"""Each is a volume with a copy of a result. No compile writes to one that a command is using."""
_SIZE = re.compile(r"imagebuild: size: (\d+)")
_NOT_REPEATABLE = re.compile(r"File exists|already exists|Directory not empty|previously applied")


class _StartOver(Exception):
    """The tree cannot give what a new one would."""


@dataclass(frozen=True)
class Result:
    """A copy of what a compile installed."""

    container: KeptContainer
    slot: int

    @property
    def volume(self) -> str:
        return self.container.volume(self.slot)

    def save(self, archive: Path) -> str:
        """Write it as a tar archive, and return the name of the archive's top folder."""
        self.container.save(_SLOTS[self.slot], archive)
        return str(self.slot)


@dataclass(frozen=True)
class Tree:
    keyed: KeyedStep
    """The component's compile, with a key that leaves out the content of the source."""
    component: Component
    source: LocalPath
    tasks: TaskLog
    jobs: int | None
    make_image: Callable[[], str]
    """Builds the compile up to its script, and returns a temporary name of that image."""

    def update(self, cleanup: ExitStack, *, fresh: bool) -> Result:
        """Compile what was edited. The result stays as it is until `cleanup` closes."""
        services, name = self.tasks.services, self._container.name
        services.host.mark_used([name])
        with self.tasks.start(self.keyed.name) as task, self.tasks.exclusively(name, task):
            note, scan = Note.read(self._note_file), Scan.read(self._scan_file)
            try:
                if fresh or not (note and scan and note.container == self._container.id()):
                    raise _StartOver("--fresh asks for it" if fresh else "")
                note = self._compile(note, scan, task)
            except _StartOver as why:
                because = f", since {why}" if str(why) else ""
                services.emit(Noted(f"{task.name}: compiling all of it in a new tree{because}"))
                note = self._compile(self._create(), Scan({}, {}), task)
            cleanup.enter_context(home.shared(services.host.home, f"{name}-{note.slot}"))
        return Result(self._container, note.slot)

    @cached_property
    def _container(self) -> KeptContainer:
        # Others may share the engine, and have a source at the same path.
        host = self.tasks.services.host
        parts = (keys.with_rebuilds(self.keyed), self.source.path.resolve(), host.name, host.home)
        digest = sha256(os.fsencode("\0".join(map(str, parts)))).hexdigest()
        name = f"imagebuild-dev-{self.keyed.name[:80]}-{digest[:16]}"
        return self.tasks.services.engine.kept_container(name)

    @cached_property
    def _note_file(self) -> Path:
        return self.tasks.services.host.state_file(self._container.name)

    @cached_property
    def _scan_file(self) -> Path:
        return self.tasks.services.host.state_file(f"scan of {self._container.name}")

    def _create(self) -> Note:
        engine, container = self.tasks.services.engine, self._container
        self._note_file.unlink(missing_ok=True)
        with about(self.component):
            lfs.refuse_in_folder(self.source)
        with ExitStack() as cleanup:
            image = container.image
            if not engine.image(image):
                image = self.make_image()
                cleanup.callback(engine.discard, image)
            env = {**environment.FIXED_DATE, **self.keyed.step.variables}
            env["JOBS"] = str(engine.describe().jobs)
            return Note(container.create(image, scripts.MAIN, env, scripts.WORK, _SLOTS))

    def _compile(self, note: Note, earlier: Scan, task: Task) -> Note:
        """Bring the tree up to date, and return its new note."""
        files = scripts.of_component(self.component)
        done = replace(note, pending=[], scripts=scripts.digest(files))
        is_new = not self._note_file.exists()
        with self.tasks.services.host.scratch_folder() as scratch:
            with about(self.component):
                (scratch / "patched").mkdir()
                scanner = Scanner(self.component, self.source, scratch / "patched")
                scan = scanner.scan(earlier)
                changed = scanning.differences(earlier, scan).union(note.pending)
                if not changed and done == note:
                    self._keep(scan, earlier)
                    self._note_file.touch()
                    return note
                changed |= scanner.behind_links(scan, changed)
                done = replace(done, slot=self._free_slot(note.slot, task))
                self._pack(scanner, scan, changed, files, done.slot, scratch / "edits.tar")
            if not is_new:  # A first compile that fails leaves no note, and so is not resumed.
                replace(note, pending=sorted(changed), scripts="").write(self._note_file)
            why = "in a new tree" if is_new else _summary(changed)
            with ThreadPoolExecutor(1) as pool:
                keeping = pool.submit(self._keep, scan, earlier)
                size = self._run(scratch / "edits.tar", why, task, is_new=is_new)
            keeping.result()
        done = replace(done, size=size or note.size)
        done.write(self._note_file)
        return done

    def _keep(self, scan: Scan, earlier: Scan) -> None:
        if scan == earlier and scan.contents:
            self._scan_file.touch()  # or gc would take it
        else:
            scan.write(self._scan_file)

    def _pack(
        self,
        scanner: Scanner,
        scan: Scan,
        changed: set[str],
        files: dict[str, Content],
        slot: int,
        archive: Path,
    ) -> None:
        """Write the archive that has all that one run of the container needs."""
        spec, services = self.component.spec, self.tasks.services
        preparing.require_secrets([self.keyed], services.host.environ)
        incoming = f"{scripts.FOLDER}/incoming-{uuid.uuid4().hex}"
        values = {
            "FILES": derive.home_of(self.component),
            "INCOMING": incoming,
            "SUBDIR": self.component.subdir or "",
            "SLOT": _SLOTS[slot],
            "START_OVER": scripts.START_OVER,
            "REBUILDS": json.dumps(bool(spec.rebuild and spec.rebuild.strip())),
            "REINSTALLS": json.dumps(scripts.may_uninstall(changed, scan.contents)),
        }
        if self.jobs:
            values["export JOBS"] = self.jobs
        files = files | scripts.settings(values)
        files[f"{incoming}/changed"] = os.fsencode("".join(f"./{n}\0" for n in sorted(changed)))
        for name in spec.secrets:
            files[f"{incoming}/secrets/{name}"] = os.fsencode(services.host.environ[name])
        present = changed & scan.contents.keys()
        paths = ((f"{incoming}/source/{name}", path) for name, path in scanner.paths(present))
        with archive.open("wb") as file:
            file.writelines(tar_stream.pack(files, paths))
        scanner.require_unchanged(scan, present)

    def _run(self, archive: Path, why: str, task: Task, *, is_new: bool) -> int | None:
        """Run the container. Return the size of the tree, if it says that."""
        secrets = [os.environ[name] for name in self.component.spec.secrets]
        with streams.by_lines(lambda lines: task.output(starred(lines, secrets))) as output:
            status = self._container.run(archive, output)
        last = deque(task.lines(), 20)
        if status == scripts.START_OVER and not is_new:
            raise _StartOver(last[-1].strip())
        if status != 0 and not is_new and any(map(_NOT_REPEATABLE.search, last)):
            raise _StartOver("its script cannot run twice in one place")
        action: Action = "built" if status == 0 else "failed"
        task.result = StepResult(
            task.name, self.keyed.key, action, why, seconds=task.seconds, log=str(task.log)
        )
        if status != 0:
            remedy = "Correct it, and run this again."
            if not is_new:
                remedy += " If the kept tree is to blame, add --fresh."
            failure = BuildFailure(f"The compile ended with status {status}", status, remedy)
            raise step_log.error(failure, task, None)
        return next((int(found[1]) for found in map(_SIZE.match, last) if found), None)

    def _free_slot(self, last: int, task: Task) -> int:
        """Return a slot that no command is using. The last one needs the least copying."""
        services = self.tasks.services
        slots = {f"{self._container.name}-{slot}": slot for slot in (last, *range(len(_SLOTS)))}

        def waiting() -> None:
            task.say("waiting for one of the commands that use this tree to end")

        return slots[home.first_unshared(services.host.home, list(slots), waiting)]


def _summary(changed: set[str]) -> str:
    if not changed:
        return "its scripts changed, or their last run failed"
    more = f" and {len(changed) - 1} more" if len(changed) > 1 else ""
    return f"{min(changed)}{more} changed"


def kept(services: Services) -> Iterator[StoredItem]:
    """List the trees on the engine. Only one that this machine has a note of has a size."""
    for name, created in services.engine.kept_containers().items():
        note = Note.read(services.host.state_file(name))
        yield StoredItem("tree", name, note.size if note else 0, created)
