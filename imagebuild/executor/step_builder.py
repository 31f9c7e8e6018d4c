"""Building one step on the engine."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, replace
from pathlib import Path

from imagebuild.engine.builders.choice import StepTraits
from imagebuild.engine.images import id_of
from imagebuild.engine.types import Build, Image
from imagebuild.errors import EngineError, ImagebuildError, Problem, RegistryError, StepError
from imagebuild.events import Warned
from imagebuild.executor import planning, step_log
from imagebuild.executor.cache import Cache
from imagebuild.executor.planning import Plan
from imagebuild.executor.routes import ReadyStep
from imagebuild.executor.shared_layers import SharedLayer
from imagebuild.host.content import Content, whole
from imagebuild.host.local_path import LocalPath
from imagebuild.host.parallel import for_each
from imagebuild.oci import layers
from imagebuild.oci.image_config import ImageConfig
from imagebuild.oci.names import CCACHE_REPOSITORY, CCACHE_STAGE, temporary_name
from imagebuild.recipe import layout, own_images
from imagebuild.recipe.layout import FINAL
from imagebuild.recipe.lint.dockerfile import STACK_ARGUMENT
from imagebuild.results.recipe_result import StepResult
from imagebuild.steps import compiler_cache, derive, keys, manifest, own_dockerfile, pip, reasons
from imagebuild.steps.environment import FIXED_DATE
from imagebuild.steps.step import KeyedStep
from imagebuild.steps.step_dockerfile import StepSetup
from imagebuild.tasks import Task, TaskLog


@dataclass(frozen=True)
class Outcome:
    result: StepResult
    error: ImagebuildError | None = None


@dataclass(frozen=True)
class StepBuilder:
    plan: Plan
    tasks: TaskLog
    bases: Mapping[str, Image]
    trees: Mapping[str, Path]
    cache: Cache | None = None
    with_ccache: bool = False
    pip_files: Mapping[str, Mapping[str, Path]] = field(default_factory=dict)
    """The wheels and source archives of each step, by its key and then by their names."""
    other_images: Mapping[str, str] = field(default_factory=dict)
    """The id of each image that the user's Dockerfile names, by that name."""

    def build(self, keyed: KeyedStep, jobs: int) -> Outcome:
        """Build the step, unless another run has built it in the meantime."""
        planned = self.plan.actions[keyed.name]
        with (
            self.tasks.start(keyed.name, planned.reason) as task,
            self.tasks.exclusively(keyed.key, task),
        ):
            if planning.is_built(keyed, self.tasks.services.engine):
                task.result = replace(planned, action="cached", reason="built by another run")
                return Outcome(task.result)
            error = self._file_clash() if keyed.name == FINAL else None
            shared = self._shared_layer(keyed, task)
            if error is None:
                names = {stage: keyed.image(stage) for stage in keyed.step.outputs}
                error = self.run(keyed, names, jobs, task, shared)
            task.result = replace(
                planned,
                action="failed" if error else "built",
                began=task.began,
                seconds=task.seconds,
                log=str(task.log),
            )
            if shared and shared.was_used and not error:
                task.result = replace(task.result, action="cached", reason=reasons.IN_CACHE)
            return Outcome(task.result, error)

    def build_until_script(self, keyed: KeyedStep) -> str:
        """Build the step up to its script, and return the name of that image."""
        name = temporary_name()
        with self.tasks.start(keyed.name, "setting up its container") as task:
            ready = self._ready(keyed, self._start(keyed), keyed.step.files, task)
            if failure := ready.build_until_script(name):
                raise step_log.error(failure, task, None)
        return name

    def ccache_tags(self, keyed: KeyedStep) -> tuple[str, ...]:
        """Return the tags of the step's compiler cache, or none if it uses no cache."""
        if self.with_ccache and compiler_cache.suits(keyed):
            return compiler_cache.tags(keyed, self.plan.stack.name)
        return ()

    def traits(self, keyed: KeyedStep) -> StepTraits:
        """Return what the step needs of a builder."""
        step, base = keyed.step, self.bases[keyed.inputs["base"]]
        if step.own:
            for_syntax = "the recipe's Dockerfile has BuildKit's syntax"
            return StepTraits(
                is_users_dockerfile=True,
                may_write_to_volume=own_dockerfile.may_write_to_volume(step.own.text, base.volumes),
                session_reason=for_syntax if step.needs_buildkit else None,
            )
        return StepTraits(
            # Only BuildKit keeps what is written to a volume, and only a builder runs ONBUILD.
            can_be_appended=not (step.component or base.volumes or base.has_triggers),
            session_reason=f"{step.name} has secrets" if step.needs_buildkit else None,
        )

    def run(
        self,
        keyed: KeyedStep,
        names: Mapping[str, str],
        jobs: int,
        task: Task,
        shared: SharedLayer | None = None,
    ) -> StepError | None:
        """Build the step, and give its outputs these names. Return the error, or None."""
        start = replace(self._start(keyed), jobs=jobs)
        files = dict(keyed.step.files)
        if keyed.name == FINAL:
            described = manifest.with_images(whole(files["manifest.json"]), self._images_used())
            files["manifest.json"] = described
            start = replace(start, labels=manifest.as_label(described))
        if keyed is self.plan.final:
            start = replace(start, labels={**keys.labels(self.plan.steps.values()), **start.labels})
        with self._ccache(keyed, task) as earlier, self._with_pinned_images(keyed) as to_build:
            if tags := self.ccache_tags(keyed):
                start = replace(start, with_ccache=True, ccache=earlier)
                names = {CCACHE_STAGE: f"{CCACHE_REPOSITORY}:{tags[0]}", **names}
            failure = replace(self._ready(to_build, start, files, task), shared=shared).build(names)
        for warning in step_log.warnings(keyed, task):
            self.tasks.services.emit(Warned(warning))
        if failure is None:
            return None
        shell = self.tasks.shell_command(keyed.name)
        return step_log.error(failure, task, shell if keyed.step.script else None)

    def empty_compiler_cache(self, keyed: KeyedStep, task: Task) -> None:
        """Replace the step's compiler cache with an empty one, here and in the shared cache."""
        if not (tags := self.ccache_tags(keyed)):
            return
        services = self.tasks.services
        own = f"{CCACHE_REPOSITORY}:{tags[0]}"
        with self.tasks.exclusively(tags[0], task), services.host.scratch_folder() as scratch:
            earlier = services.engine.image(own)
            (scratch / "empty").write_bytes(bytes(1024))
            layer = layers.reproducible(scratch / "empty", scratch / "layer.tar")
            config = ImageConfig(services.engine.config_of(keyed.image()).platform)
            services.engine.load(config.with_layer(layer.digest, "imagebuild"), [layer], own)
            if earlier:
                self.remove_if_unnamed(earlier.id)
            if self.cache and not self.cache.read_only:
                self.cache.upload_ccache(tags, task.output)

    def remove_if_unnamed(self, image_id: str) -> None:
        with suppress(EngineError):  # Another recipe may still use it.
            self.tasks.services.engine.remove(image_id, only_unnamed=True)

    @contextmanager
    def _with_pinned_images(self, keyed: KeyedStep) -> Iterator[KeyedStep]:
        """Yield the step, with a temporary name of the pinned image for each that it names."""
        own, engine = keyed.step.own, self.tasks.services.engine
        if own is None:
            yield keyed
            return
        names = {name: temporary_name() for name in own.images}
        try:
            for name, temporary in names.items():
                engine.name(self.other_images[name], temporary)
            text = own_images.renamed(own.text, self.plan.stack.base.platform, names)
            yield replace(keyed, step=own_dockerfile.step(replace(own, text=text)))
        finally:
            for temporary in names.values():
                engine.discard(temporary)

    @contextmanager
    def _ccache(self, keyed: KeyedStep, task: Task) -> Iterator[str | None]:
        """Yield the image id of the compiler cache to start from, or None if there is none.

        That image is removed afterwards, if the build has replaced it.
        """
        engine = self.tasks.services.engine
        tags = self.ccache_tags(keyed)
        if not tags:
            yield None
            return
        own = f"{CCACHE_REPOSITORY}:{tags[0]}"
        with self.tasks.exclusively(tags[0], task):
            if self.cache and not engine.image(own):
                try:
                    self.cache.pull_ccache(tags, self.plan.stack.base.platform, task.output)
                except RegistryError as error:
                    self._warn(f"{keyed.name} compiles without an earlier compiler cache: {error}")
            earlier = engine.image(own)
            yield earlier.id if earlier else None
            if earlier:
                self.remove_if_unnamed(earlier.id)
            self.tasks.services.host.mark_used([tags[0]])

    def _shared_layer(self, keyed: KeyedStep, task: Task) -> SharedLayer | None:
        # The final step's layer holds the manifest, so no other image could use it.
        if self.cache is None or keyed.step.component or keyed.name == FINAL:
            return None
        base = self.bases[keyed.inputs["base"]]
        return SharedLayer(self.cache, self.plan, keyed, base, task.output)

    def _start(self, keyed: KeyedStep) -> StepSetup:
        base = self.bases[keyed.inputs["base"]]
        stages = {
            stage: self._id(self.plan.steps[step_name].image(stage))
            for stage, step_name in keyed.step.imports.items()
        }
        return StepSetup(base.id, base.user, stages, variables=FIXED_DATE)

    def _ready(
        self, keyed: KeyedStep, start: StepSetup, files: Mapping[str, Content], task: Task
    ) -> ReadyStep:
        job = Build("", files, {}, {}, notes=self.tasks.services.host.buildkit_notes)
        if keyed.step.own:
            images = {STACK_ARGUMENT: self._id(self.plan.steps[FINAL].image())}
            job = replace(job, images=images, folder=LocalPath(self.trees[keyed.key]))
        elif component := keyed.step.component:
            job = replace(job, secrets=component.spec.secrets)
            if component.source:
                folder = f"{derive.home_of(component)}/source".lstrip("/")
                job = replace(job, trees={folder: self.trees[keyed.key]})
        if keyed.step.pip:
            folder = pip.FILES_FOLDER.lstrip("/")
            stored = {f"{folder}/{name}": path for name, path in self.pip_files[keyed.key].items()}
            # The empty file makes the folder exist even if the base has every package.
            job = replace(
                job, files={**files, f"{folder}/.keep": b""}, trees={**job.trees, **stored}
            )
        traits, services = self.traits(keyed), self.tasks.services
        return ReadyStep(keyed, start, traits, job, services, task, self.plan.stack)

    def _images_used(self) -> dict[str, dict[str, object]]:
        """Return each component's image id, and its digest if the cache has the same image."""

        def described(keyed: KeyedStep) -> tuple[str, dict[str, object]]:
            used: dict[str, object] = {}
            if image := self.tasks.services.engine.image(keyed.image()):
                used = {"image": image.id, "digest": self._cached_digest(keyed, image)}
            if count := keyed.rebuilds.get(keyed.key):
                used["rebuilds"] = count
            return keyed.name, used

        compiles = [keyed for keyed in self.plan.steps.values() if keyed.step.component]
        return dict(for_each(described, compiles))

    def _cached_digest(self, keyed: KeyedStep, image: Image) -> str | None:
        """Return the digest of the step's result in the cache, if that is the same as `image`."""
        entry = self.plan.to_pull.get(keyed.name)
        if not entry and self.cache:
            try:
                entry = self.cache.find(keyed, self.plan.stack.base.platform)
            except RegistryError as error:
                self._warn(f"the manifest names no digest for {keyed.name}: {error}")
        if not entry:
            return None
        found = entry[keyed.step.outputs[-1]]
        return found.digest if image.id in (found.id, found.digest) else None

    def _warn(self, message: str) -> None:
        self.tasks.services.emit(Warned(Problem(message)))

    def _id(self, name: str) -> str:
        return id_of(name, self.tasks.services.engine)

    def _file_clash(self) -> StepError | None:
        """Return an error if two components install the same file."""
        stack = self.plan.stack
        engine = self.tasks.services.engine
        prefixes = layout.built_prefixes(stack)
        for pair in layout.sharing_a_folder(stack):
            one, other = (set(engine.files(self.plan.steps[n].image(), prefixes[n])) for n in pair)
            if both := sorted(one & other):
                more = f" and {len(both) - 1} more" if len(both) > 1 else ""
                return StepError(
                    f"{pair[0]} and {pair[1]} both install {both[0]}{more}",
                    where=stack.components[pair[1]].origin,
                    remedy="Give each its own prefix, or leave the file out of one.",
                )
        return None
