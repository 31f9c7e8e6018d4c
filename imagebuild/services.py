"""Everything outside the process that a command uses, in one object that tests can replace."""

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
    """Receives the progress events and warnings."""
    signer: Signer | None = None
    """Signs releases. It is None unless signing was asked for."""
