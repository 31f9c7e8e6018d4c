"""Everything outside the process that a command uses, in one object."""

from dataclasses import dataclass

from imagebuild.engine.engine import Engine
from imagebuild.events import Emit
from imagebuild.fetching.fetcher import Fetcher
from imagebuild.host.machine import Machine
from imagebuild.oci.cosign import Cosign
from imagebuild.oci.registry import Registry


@dataclass(frozen=True)
class Services:
    engine: Engine
    registry: Registry
    sources: Fetcher
    host: Machine
    emit: Emit
    """Receives the progress events and warnings."""
    signer: Cosign | None = None
    """Signs releases. It is None unless signing was asked for."""
