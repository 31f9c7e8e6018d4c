"""The options of the commands that plan or compile steps, and what follows from them."""

from dataclasses import dataclass
from typing import Annotated

from imagebuild.commands import requests
from imagebuild.commands.command import Caller
from imagebuild.commands.options import Option, Paths, path_or_none, paths, texts
from imagebuild.engine.engine import Builder
from imagebuild.executor.cache import Cache
from imagebuild.executor.executor import BuildOptions
from imagebuild.oci.reference import parse_repository
from imagebuild.pipeline import affected, wiring
from imagebuild.pipeline.loading import Loaded, require_one_variant
from imagebuild.pipeline.typed_options import TypedOptions
from imagebuild.services import Services

Jobs = Annotated[int | None, Option("Compile jobs in each step ($JOBS).", "N", 1)]


@dataclass(frozen=True, kw_only=True)
class Planning(requests.InProject):
    cache: requests.Cache = None
    source_dir: requests.SourceDirs = None
    offline: requests.Offline = False

    def load_changed(self, caller: Caller, names: Paths, every: bool, since: str | None) -> Loaded:
        """Load recipes. With a revision, keep only those that changed, and no name means all."""
        loaded = self.load(caller, names, every=every or (since is not None and not names))
        if caller.is_program:
            require_one_variant(loaded.stacks)
        return affected.only_changed(caller.emit, loaded, since)

    def shared_cache(self, services: Services, *, read_only: bool = True) -> Cache | None:
        if self.offline or not self.cache:
            return None
        return Cache(parse_repository(self.cache, "--cache"), read_only, services)


@dataclass(frozen=True, kw_only=True)
class OneBuild(Planning, requests.WithSources):
    """The options with which `shell` sees the same code as `build` or `export`."""

    pins: requests.PinsPath = None
    network: requests.Network = None

    def typed(self, *, refresh: bool = False) -> TypedOptions:
        return TypedOptions(
            settings=texts(self.set),
            sources=texts(self.source),
            refresh=refresh,
            pins=path_or_none(self.pins),
            source_dirs=paths(self.source_dir),
            cache=self.cache,
            network=self.network,
            offline=self.offline,
        )


@dataclass(frozen=True, kw_only=True)
class Compiling(Planning):
    cache_read_only: Annotated[bool, Option("Read from --cache, but upload nothing to it.")] = False
    ccache: Annotated[
        bool | None, Option("Use a compiler cache. It is on by default with --cache.")
    ] = None
    locked: requests.Locked = False
    network: requests.Network = None
    parallel: Annotated[int | None, Option("How many steps to build at once.", "N", 1)] = None
    jobs: Jobs = None
    builder: Annotated[
        Builder | None,
        Option(
            "buildkit, classic (also called sdk) or buildx. By default buildkit, if it can.",
            "NAME",
            has_variable=True,
        ),
    ] = None
    privileged: requests.Privileged = False
    evidence: requests.Evidence = None

    def services(self, caller: Caller, sign: str | None = None) -> Services:
        return wiring.services(
            caller.emit,
            paths(self.source_dir),
            network=self.network,
            offline=self.offline,
            evidence=path_or_none(self.evidence),
            builder=self.builder,
            sign=sign,
            via_api=caller.is_program,
        )

    @property
    def uploads(self) -> bool:
        return bool(self.cache) and not (self.cache_read_only or self.offline)

    def build_options(self, services: Services) -> BuildOptions:
        return BuildOptions(
            parallel=self.parallel,
            jobs=self.jobs,
            cache=self.shared_cache(services, read_only=self.cache_read_only),
            with_ccache=bool(self.cache) if self.ccache is None else self.ccache,
            offline=self.offline,
            only_report_rebuilds=self.cache_read_only,
        )
