"""`--rebuild`: compiling a step with no cache, and comparing the result with the cached one."""

import hashlib
from collections.abc import Iterator, Mapping
from contextlib import ExitStack
from dataclasses import dataclass, replace

from imagebuild.errors import Problem
from imagebuild.events import Warned
from imagebuild.executor import planning
from imagebuild.executor.step_builder import Outcome, StepBuilder
from imagebuild.oci.names import temporary_name
from imagebuild.services import Services
from imagebuild.steps.step import KeyedStep
from imagebuild.tasks import Task
from imagebuild.text.excerpt import printable

Images = Mapping[str, str]
"""The name of each of a step's outputs, by stage."""

_FILES_SHOWN = 10


@dataclass(frozen=True)
class Audit:
    builder: StepBuilder
    keyed: KeyedStep
    only_report: bool

    def run(self, jobs: int) -> Outcome:
        """Compile the step. A result that differs from the cached one takes its place."""
        keyed, tasks = self.keyed, self.builder.tasks
        planned = self.builder.plan.actions[keyed.name]
        with (
            tasks.start(keyed.name, planned.reason) as task,
            tasks.exclusively(keyed.key, task),
            ExitStack() as cleanup,
        ):
            cached = list(self._cached_results(task, cleanup))
            if cached:
                count = keyed.rebuilds.get(keyed.key, 0) + 1
                keyed = replace(keyed, rebuilds={**keyed.rebuilds, keyed.key: count})
            fresh = self._temporary_names(cleanup)
            error = replace(self.builder, with_ccache=False).run(keyed, fresh, jobs, task)
            result = replace(planned, action="failed" if error else "built")
            if not error and cached:
                differing = self._compare(fresh, cached, task)
                reason = self._conclude(fresh, differing, task)
                result = replace(
                    result, reason=reason, identical=not differing, differing_files=differing
                )
            elif not error:
                self._keep(fresh)
                result = replace(result, reason="no result was cached")
            task.result = replace(result, began=task.began, seconds=task.seconds, log=str(task.log))
            return Outcome(task.result, error)

    @property
    def _services(self) -> Services:
        return self.builder.tasks.services

    def _cached_results(self, task: Task, cleanup: ExitStack) -> Iterator[Images]:
        """Yield this machine's result, and the shared cache's if that is another."""
        keyed, cache, engine = self.keyed, self.builder.cache, self._services.engine
        platform = self.builder.plan.stack.base.platform
        local = {stage: keyed.image(stage) for stage in keyed.step.outputs}
        ids = set()
        if planning.is_built(keyed, engine):
            ids = {image.id for image in map(engine.image, local.values()) if image}
            yield local
        if cache and (entry := cache.find(keyed, platform)):
            if all(ids & {found.id, found.digest} for found in entry.values()):
                return
            names = self._temporary_names(cleanup) if ids else local
            cache.pull(entry, names, platform, task.output)
            yield names

    def _temporary_names(self, cleanup: ExitStack) -> Images:
        names = {stage: temporary_name() for stage in self.keyed.step.outputs}
        for name in names.values():
            cleanup.callback(self._services.engine.discard, name)
        return names

    def _compare(self, fresh: Images, cached: list[Images], task: Task) -> list[str]:
        """Return the path of each file that is not the same in all results, and log it."""
        ours = self._files(fresh)
        differing = sorted({path for each in cached for path, _ in ours ^ self._files(each)})
        task.output("".join(f"differs from the cached result: {path}\n" for path in differing))
        return differing

    def _files(self, images: Images) -> set[tuple[str, object]]:
        """Return the path of each file, with all that is kept of it but its time."""
        found: set[tuple[str, object]] = set()
        for name in images.values():
            with self._services.engine.flattened(name) as members:
                for member, chunks in members:
                    digest = hashlib.sha256()
                    for chunk in chunks:
                        digest.update(chunk)
                    facts = (member.type, member.mode, member.uid, member.gid, member.linkname)
                    found.add((f"/{member.name}", (*facts, digest.digest())))
        return found

    def _conclude(self, fresh: Images, differing: list[str], task: Task) -> str:
        """Act on the comparison, and return the text for the step's result."""
        if not differing:
            return "identical to the cached result"
        files = "1 file" if len(differing) == 1 else f"{len(differing)} files"
        reason = f"differs from the cached result in {files}"
        if self.only_report:
            remedy = "To replace the cached result, leave out --cache-read-only."
        else:
            self._keep(fresh)
            self.builder.empty_compiler_cache(self.keyed, task)
            remedy = "The new result replaces it, and what was built on it is built again."
        shown = list(map(printable, differing[:_FILES_SHOWN]))
        problem = Problem(f"{self.keyed.name} {reason}", str(task.log), remedy, shown)
        self._services.emit(Warned(problem))
        return reason

    def _keep(self, fresh: Images) -> None:
        """Make the new images the step's result on this machine."""
        engine = self._services.engine
        for stage, name in fresh.items():
            earlier = engine.image(self.keyed.image(stage))
            engine.name(name, self.keyed.image(stage))
            if earlier:
                self.builder.remove_if_unnamed(earlier.id)
