"""Component images, shared between machines through any registry."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import TypeVar

from imagebuild.errors import Problem, RegistryError
from imagebuild.events import Output, Warned
from imagebuild.oci.interface import RemoteImage
from imagebuild.oci.names import CCACHE_REPOSITORY, INPUTS_LABEL
from imagebuild.oci.reference import Reference
from imagebuild.oci.refusals import Refusal
from imagebuild.services import Services
from imagebuild.steps import keys
from imagebuild.steps.step import KeyedStep

T = TypeVar("T")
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
        """Push the step's images. One that another runner pushed first is as good."""
        for stage in keyed.step.outputs:
            reference = self._reference(keyed, stage)
            try:
                self.services.engine.push(keyed.image(stage), reference, output)
            except Refusal:  # Not every engine passes on that the tag is immutable.
                if not self.services.registry.digest(reference):
                    raise

    def share(self, final: KeyedStep, output: Output) -> Reference:
        """Push a finished image under its key, unless it is there. Return its name by digest."""
        reference = self._reference(final, final.name)
        digest = self.services.registry.digest(reference)
        return self.repository.at(
            digest or self.services.engine.push(final.image(), reference, output)
        )

    def pull_ccache(self, tags: Sequence[str], platform: str, output: Output) -> None:
        """Pull the first of `tags` that the cache has, and name it `tags[0]` on this machine."""
        registry = self.services.registry
        for tag in tags:
            if found := registry.inspect(self.repository.tagged(tag), platform):
                if newer := self._newest_after(tag, found.digest):
                    found = registry.inspect(self.repository.tagged(newer), platform) or found
                self._pull_as(found, f"{CCACHE_REPOSITORY}:{tags[0]}", platform, output)
                return

    def upload_ccache(self, tags: Sequence[str], output: Output) -> None:
        """Push the compiler cache that is named `tags[0]` on this machine under all of `tags`."""
        engine, registry = self.services.engine, self.services.registry
        own, *others = tags
        image = f"{CCACHE_REPOSITORY}:{own}"
        digest = self._replace(own, lambda target: engine.push(image, target, output))
        for other in others:
            self._replace(other, lambda target: registry.copy(self.repository.at(digest), target))

    def _replace(self, tag: str, write: Callable[[Reference], T]) -> T:
        """Write a tag, or a dated successor if the registry does not let it be overwritten."""
        try:
            return write(self.repository.tagged(tag))
        except Refusal:
            if not (held := self.services.registry.digest(self.repository.tagged(tag))):
                raise
        now = f"{datetime.now(UTC):%Y%m%d%H%M%S%f}"
        return write(self.repository.tagged(_successor_prefix(tag, held) + now))

    def _newest_after(self, tag: str, digest: str) -> str | None:
        prefix = _successor_prefix(tag, digest)
        with suppress(Refusal):  # An account may be allowed to pull, but not to list tags.
            listed = self.services.registry.tags(self.repository)
            return max((each for each in listed if each.startswith(prefix)), default=None)
        return None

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


def _successor_prefix(tag: str, digest: str) -> str:
    """It names the digest that it follows, so that it no longer counts once the tag has moved."""
    return f"{tag[:88]}-after-{digest.removeprefix('sha256:')[:12]}-"
