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
        """Only "not found" is a miss. An outage that passed for one would cost a compile."""
        entry = {}
        for stage in keyed.step.outputs:
            found = self.services.registry.inspect(self._place(keyed, stage), platform)
            if found is None:
                return None
            if found.labels.get(INPUTS_LABEL) != keys.canonical(keyed.inputs):
                message = f"{self._place(keyed, stage)} was made from other inputs, and is not used"
                self.services.emit(Warned(Problem(message)))
                return None
            entry[stage] = found
        return entry

    def require_push_access(self) -> None:
        try:
            self.services.registry.require_push_access(self.repository)
        except RegistryError as error:
            remedy = f"{error.problems[0].remedy or ''} To only read it, give --cache-read-only."
            raise RegistryError(f"the cache: {error}", remedy=remedy.strip()) from None

    def pull(self, keyed: KeyedStep, entry: Entry, platform: str, output: Output) -> None:
        for stage, found in entry.items():
            self._bring(found, keyed.image(stage), platform, output)

    def upload(self, keyed: KeyedStep, output: Output) -> None:
        for stage in keyed.step.outputs:
            self.services.engine.push(keyed.image(stage), self._place(keyed, stage), output)

    def pull_ccache(self, tags: Sequence[str], platform: str, output: Output) -> None:
        """The first of `tags` that the cache has gets the local name of the first."""
        for tag in tags:
            if found := self.services.registry.inspect(self.repository.tagged(tag), platform):
                self._bring(found, f"{CCACHE_REPOSITORY}:{tags[0]}", platform, output)
                return

    def upload_ccache(self, tags: Sequence[str], output: Output) -> None:
        own, *others = map(self.repository.tagged, tags)
        digest = self.services.engine.push(f"{CCACHE_REPOSITORY}:{tags[0]}", own, output)
        for other in others:
            self.services.registry.copy(own.at(digest), other)

    def _bring(self, found: RemoteImage, name: str, platform: str, output: Output) -> None:
        # By digest, so that what arrives is what was looked at.
        engine, image = self.services.engine, self.repository.at(found.digest)
        engine.pull(image, output, platform)
        engine.name(str(image), name)
        engine.remove(str(image))

    def _place(self, keyed: KeyedStep, stage: str) -> Reference:
        """A tag has room for 63 characters beside the key."""
        return self.repository.tagged(
            f"{stage.removesuffix('.out')[:59]}{'.out' * stage.endswith('.out')}-{keyed.key}"
        )
