"""Component images, shared between machines through any registry."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from imagebuild.errors import Problem, RegistryError
from imagebuild.events import Output, Warned
from imagebuild.oci.interface import RemoteImage
from imagebuild.oci.names import CCACHE_REPOSITORY, INPUTS_LABEL
from imagebuild.oci.reference import Reference
from imagebuild.services import Services
from imagebuild.steps import keys
from imagebuild.steps.step import KeyedStep

Entry = Mapping[str, RemoteImage]
"""The images of one step, by stage."""


@dataclass(frozen=True)
class Cache:
    repository: Reference
    read_only: bool
    services: Services

    def find(self, keyed: KeyedStep, platform: str) -> Entry | None:
        """Return the step's images, or None if the cache lacks one of them.

        A registry error is raised: to treat an outage as a miss would cost a needless compile.
        """
        entry = {}
        for stage in keyed.step.outputs:
            reference = self._reference(keyed, stage)
            found = self.services.registry.inspect(reference, platform)
            if found is None:
                return None
            if found.labels.get(INPUTS_LABEL) != keys.canonical(keyed.inputs):
                message = f"{reference} was made from other inputs, so it is not used"
                self.services.emit(Warned(Problem(message)))
                return None
            entry[stage] = found
        return entry

    def require_push_access(self) -> None:
        """Raise RegistryError unless images can be pushed to the cache."""
        try:
            self.services.registry.require_push_access(self.repository)
        except RegistryError as error:
            remedy = f"{error.problems[0].remedy or ''} To only read it, give --cache-read-only."
            raise RegistryError(
                f"cannot write to the cache: {error}", remedy=remedy.strip()
            ) from None

    def pull(self, keyed: KeyedStep, entry: Entry, platform: str, output: Output) -> None:
        for stage, found in entry.items():
            self._pull_as(found, keyed.image(stage), platform, output)

    def upload(self, keyed: KeyedStep, output: Output) -> None:
        for stage in keyed.step.outputs:
            self.services.engine.push(keyed.image(stage), self._reference(keyed, stage), output)

    def pull_ccache(self, tags: Sequence[str], platform: str, output: Output) -> None:
        """Pull the first of `tags` that the cache has, and name it `tags[0]` on this machine."""
        for tag in tags:
            if found := self.services.registry.inspect(self.repository.tagged(tag), platform):
                self._pull_as(found, f"{CCACHE_REPOSITORY}:{tags[0]}", platform, output)
                return

    def upload_ccache(self, tags: Sequence[str], output: Output) -> None:
        """Push the compiler cache that is named `tags[0]` on this machine under all of `tags`."""
        own, *others = map(self.repository.tagged, tags)
        digest = self.services.engine.push(f"{CCACHE_REPOSITORY}:{tags[0]}", own, output)
        for other in others:
            self.services.registry.copy(own.at(digest), other)

    def _pull_as(self, found: RemoteImage, name: str, platform: str, output: Output) -> None:
        engine = self.services.engine
        # Pull by digest, in case the tag has moved since it was inspected.
        image = self.repository.at(found.digest)
        engine.pull(image, output, platform)
        engine.name(str(image), name)
        engine.remove(str(image))

    def _reference(self, keyed: KeyedStep, stage: str) -> Reference:
        """Return the name in the cache of one of a step's outputs."""
        suffix = ".out" if stage.endswith(".out") else ""
        name = stage.removesuffix(suffix)[:59]  # A tag has room for 63 characters beside the key.
        return self.repository.tagged(f"{name}{suffix}-{keyed.key}")
