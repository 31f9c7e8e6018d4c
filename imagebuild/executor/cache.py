"""The results of steps, shared between machines through any registry."""

import hashlib
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import cached_property, partial
from typing import TypeVar

from imagebuild.errors import Problem, RegistryError, UsageError
from imagebuild.events import Output, Warned
from imagebuild.oci import notes
from imagebuild.oci.names import CCACHE_REPOSITORY, INPUTS_LABEL
from imagebuild.oci.reference import Reference
from imagebuild.oci.refusals import Refusal
from imagebuild.oci.registry import RemoteImage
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
            found = self._usable(self._reference(keyed, stage), keyed.inputs, platform)
            if found is None:
                return None
            entry[stage] = found
        return entry

    def rebuilds(self, keyed: KeyedStep) -> int:
        """Return how often `--rebuild` has changed the compile's result in the cache."""
        count = 0
        while self.services.registry.digest(self._rebuild_mark(keyed, count + 1)):
            count += 1
        return count

    def accepts(self, keyed: KeyedStep) -> bool:
        """Tell whether the compile may be uploaded. If it may not, warn of that."""
        component = keyed.step.component
        if not (component and component.is_private and self.is_public):
            return True
        message = (
            f"{keyed.name} is kept out of the cache: "
            f"its source is private, and anyone can read {self.repository}"
        )
        remedy = "Use a private repository. If the source is for everyone, give it `public: true`."
        self.services.emit(Warned(Problem(message, str(component.origin), remedy)))
        return False

    def require_push_access(self) -> None:
        """Raise RegistryError unless images can be pushed to the cache."""
        try:
            self.services.registry.require_push_access(self.repository)
        except RegistryError as error:
            remedy = f"{error.problems[0].remedy or ''} To only read it, give --cache-read-only."
            raise RegistryError(
                f"cannot write to the cache: {error}", remedy=remedy.strip()
            ) from None

    def pull(self, entry: Entry, names: Mapping[str, str], platform: str, output: Output) -> None:
        """Pull a step's images, and give each the name that `names` has for its stage."""
        for stage, found in entry.items():
            self._pull_as(found, names[stage], platform, output)

    def upload(self, keyed: KeyedStep, platform: str, output: Output) -> None:
        """Push the step's images. One that another runner pushed first is as good."""
        for stage in keyed.step.outputs:
            self._push(keyed.image(stage), self._reference(keyed, stage), platform, output)
        # These come last, so that no runner looks for a result that is not there yet.
        for count in range(1, keyed.rebuilds.get(keyed.key, 0) + 1):
            self._write_once(self._rebuild_mark(keyed, count), f"{keyed.name} was rebuilt")

    def pull_layer(
        self, keyed: KeyedStep, made_on: Sequence[str], name: str, platform: str, output: Output
    ) -> bool:
        """Pull the layer that a step left on the layers `made_on`, if there is one."""
        reference = self._layer_reference(keyed, made_on)
        if found := self._usable(reference, layer_inputs(keyed, made_on), platform):
            self._pull_as(found, name, platform, output)
        return found is not None

    def upload_layer(
        self, keyed: KeyedStep, made_on: Sequence[str], image: str, platform: str, output: Output
    ) -> None:
        """Push the image that has only the layer which a step left on the layers `made_on`."""
        self._push(image, self._layer_reference(keyed, made_on), platform, output)

    def share(self, steps: Sequence[KeyedStep], output: Output) -> Reference:
        """Push the last step's image, unless it is there. Return its name by digest."""
        if not all(self.accepts(keyed) for keyed in steps):
            raise UsageError(
                "the image holds private software, and other nodes can get it only from the cache",
                remedy="Give --cache a private repository.",
            )
        final = steps[-1]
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

    def _usable(
        self, reference: Reference, inputs: Mapping[str, str], platform: str
    ) -> RemoteImage | None:
        """Return the image or its successor, if that is whole and was made from these inputs."""
        found = self._whole(reference, platform) or self._successor(reference, platform)
        if found and found.labels.get(INPUTS_LABEL) != keys.canonical(inputs):
            message = f"{reference} was made from other inputs, so it is not used"
            self.services.emit(Warned(Problem(message)))
            return None
        return found

    def _push(self, image: str, reference: Reference, platform: str, output: Output) -> None:
        push = partial(self.services.engine.push, image, output=output)
        try:
            push(reference)
        except Refusal:  # Not every engine passes on that the tag is immutable.
            if not (held := self.services.registry.digest(reference)):
                raise
            if not self._whole(reference, platform):
                push(self._next_after(reference.target, held))

    def _replace(self, tag: str, write: Callable[[Reference], T]) -> T:
        """Write a tag, or a dated successor if the registry does not let it be overwritten."""
        try:
            return write(self.repository.tagged(tag))
        except Refusal:
            if not (held := self.services.registry.digest(self.repository.tagged(tag))):
                raise
        return write(self._next_after(tag, held))

    def _next_after(self, tag: str, digest: str) -> Reference:
        now = f"{datetime.now(UTC):%Y%m%d%H%M%S%f}"
        return self.repository.tagged(_successor_prefix(tag, digest) + now)

    def _whole(self, reference: Reference, platform: str) -> RemoteImage | None:
        """Return the image, unless it is missing or the registry has lost a part of it."""
        registry = self.services.registry
        try:
            found = registry.inspect(reference, platform)
        except Refusal as refusal:
            if refusal.status == 404:
                return None
            raise
        if found and all(registry.has_blob(reference.at(layer)) for layer in found.layers):
            return found
        return None

    def _successor(self, reference: Reference, platform: str) -> RemoteImage | None:
        """Return the image that stands in for a damaged one whose tag cannot be overwritten."""
        damaged = self.services.registry.digest(reference)
        newer = self._newest_after(reference.target, damaged) if damaged else None
        return self._whole(self.repository.tagged(newer), platform) if newer else None

    @cached_property
    def is_public(self) -> bool:
        """Tell whether anyone can read the repository. That shows only once it holds something."""
        probe = self.repository.tagged("is-public")
        self._write_once(probe, "imagebuild reads this tag to learn whether anyone can")
        return self.services.registry.is_public(probe)

    def _write_once(self, reference: Reference, note: str) -> None:
        if not self.services.registry.digest(reference):
            notes.write(self.services.registry, reference, note)

    def _rebuild_mark(self, keyed: KeyedStep, count: int) -> Reference:
        return self.repository.tagged(f"rebuilt-{keyed.key}-{count}")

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
        return self.repository.tagged(f"{name}{suffix}-{keys.with_rebuilds(keyed)}")

    def _layer_reference(self, keyed: KeyedStep, made_on: Sequence[str]) -> Reference:
        return self.repository.tagged(layer_tag_prefix(keyed) + _hash_of(made_on)[:16])


def layer_tag_prefix(keyed: KeyedStep) -> str:
    """Return how the tags of the layers of a step that runs in place begin."""
    return f"{keyed.name[:40]}-{keys.with_rebuilds(keyed)}-on-"


def layer_inputs(keyed: KeyedStep, made_on: Sequence[str]) -> dict[str, str]:
    """Return all that a step's layer was made from.

    A key is not enough. Two runs of apt have one key, and a layer fits only the one that it saw.
    """
    return {**keyed.inputs, "layers": _hash_of(made_on)}


def _hash_of(layers: Sequence[str]) -> str:
    return hashlib.sha256(" ".join(layers).encode()).hexdigest()


def _successor_prefix(tag: str, digest: str) -> str:
    """It names the digest that it follows, so that it no longer counts once the tag has moved."""
    return f"{tag[:88]}-after-{digest.removeprefix('sha256:')[:12]}-"
