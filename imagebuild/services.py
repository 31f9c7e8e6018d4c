"""What workflows ask of the world."""

from dataclasses import dataclass

from imagebuild.engine.interface import Engine
from imagebuild.events import Emit
from imagebuild.host.interface import Host
from imagebuild.oci.interface import Registry, Signer
from imagebuild.sources.interface import Sources


@dataclass(frozen=True)
class Services:
    engine: Engine
    registry: Registry
    sources: Sources
    host: Host
    emit: Emit
    signer: Signer | None = None
