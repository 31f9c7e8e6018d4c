"""Sharing the layer that a step's scripts leave on the image itself, such as apt's.

Such scripts seldom write the same bytes twice, and a node downloads all that lies on a changed
layer. So a fresh runner takes the layer from the cache, where it is an image without the base.
"""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass

from imagebuild.engine.types import Image
from imagebuild.errors import Problem, RegistryError
from imagebuild.events import Output, Warned
from imagebuild.executor.cache import Cache, layer_inputs
from imagebuild.executor.planning import Plan
from imagebuild.oci.image_config import ImageConfig
from imagebuild.oci.layers import Layer
from imagebuild.oci.names import INPUTS_LABEL, LOCAL_REGISTRY, temporary_name
from imagebuild.recipe.pip import PipGroup
from imagebuild.steps import keys
from imagebuild.steps.step import KeyedStep


@dataclass
class SharedLayer:
    """One step's layer in the cache. A fault of the registry is only a warning: scripts can run."""

    cache: Cache
    plan: Plan
    keyed: KeyedStep
    base: Image
    output: Output
    was_used: bool = False
    _is_reachable: bool = True

    def pull(self, made_on: Sequence[str], name: str) -> bool:
        """Pull the layer that the scripts left on these layers, if there is one, as `name`."""
        with self._warning("is built without the cache"):
            if self._is_reachable:
                platform = self.plan.stack.base.platform
                self.was_used = self.cache.pull_layer(
                    self.keyed, made_on, name, platform, self.output
                )
        return self.was_used

    def upload(self, made_on: Sequence[str], layer: Layer, config: ImageConfig) -> None:
        """Put the layer in the cache, if it may go there. `config` is that of the image below."""
        engine, name = self.cache.services.engine, temporary_name()
        with self._warning("did not reach the cache"):
            if self.cache.read_only or not self._is_reachable or not self._may_be_uploaded():
                return
            alone = ImageConfig(config.platform).with_layer(layer.digest, self.keyed.name)
            labels = {INPUTS_LABEL: keys.canonical(layer_inputs(self.keyed, made_on))}
            engine.load(alone.with_labels(labels), [layer], name)
            try:
                platform = self.plan.stack.base.platform
                self.cache.upload_layer(self.keyed, made_on, name, platform, self.output)
            finally:
                engine.discard(name)

    def _may_be_uploaded(self) -> bool:
        """Tell whether the layer may be uploaded. If it may not, warn of that."""
        private = next(self._private_parts(), None) if self.cache.is_public else None
        if private:
            message = (
                f"{self.keyed.name} is kept out of the cache: "
                f"it may hold files of {private}, and anyone can read {self.cache.repository}"
            )
            remedy = "Use a private repository, so that nodes need not download its layer again."
            self.cache.services.emit(Warned(Problem(message, remedy=remedy)))
        return private is None

    def _private_parts(self) -> Iterator[str]:
        """Name what is private in the image so far. A script can copy or change any of it."""
        stack = self.plan.stack
        for keyed in self._with_steps_below(self.keyed):
            component = stack.components.get(keyed.name.removesuffix(".install"))
            if component and component.is_private:
                yield f"{component.name}, whose source is private"
            if keyed.step.pip and not keyed.step.component and not _is_from_pypi(keyed.step.pip):
                yield "Python packages that may not be on PyPI"
        pinned = stack.base.image.at(self.keyed.inputs["base"])
        was_pulled = any(each.endswith(pinned.target) for each in self.base.digests)
        is_local = pinned.registry == LOCAL_REGISTRY or not was_pulled
        if is_local or not self.cache.services.registry.is_public(pinned):
            yield "the base, which not everyone can pull"

    def _with_steps_below(self, keyed: KeyedStep) -> Iterator[KeyedStep]:
        """Yield the step, those that it lies on, and the compiles whose results they add."""
        yield keyed
        if not keyed.step.component:
            for name in keyed.step.imports.values():
                yield from self._with_steps_below(self.plan.steps[name])

    @contextmanager
    def _warning(self, outcome: str) -> Iterator[None]:
        try:
            yield
        except RegistryError as error:
            self._is_reachable = False
            self.cache.services.emit(Warned(Problem(f"{self.keyed.name} {outcome}: {error}")))


def _is_from_pypi(group: PipGroup) -> bool:
    # Slow to import, and few recipes need them.
    from pypi_simple import PYPI_SIMPLE_ENDPOINT

    from imagebuild.fetching.pip import settings

    places = settings.for_group(group)
    names_a_file = any("/" in requirement for requirement in group.requirements)
    only_pypi = places.indexes == (PYPI_SIMPLE_ENDPOINT,) and not places.find_links
    return only_pypi and not names_a_file
