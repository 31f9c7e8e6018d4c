"""An image's configuration, as a value that layers and settings can be added to."""

import json
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any, Self

from imagebuild.oci.layers import EPOCH_AS_TEXT


@dataclass(frozen=True)
class ImageConfig:
    platform: Mapping[str, str]
    """The os, the architecture and any variant, under the keys of the OCI image specification."""
    settings: Mapping[str, Any] = field(default_factory=dict)
    """What a container starts with: Env, User, Labels and so on."""
    layers: tuple[str, ...] = ()
    """The digest of each layer, uncompressed."""
    history: tuple[Mapping[str, object], ...] = ()

    @property
    def environment(self) -> dict[str, str]:
        pairs = (variable.partition("=") for variable in self.settings.get("Env", ()))
        return {name: value for name, _, value in pairs}

    def with_layer(self, digest: str, made_by: str) -> Self:
        entry = {"created": EPOCH_AS_TEXT, "created_by": made_by}
        return replace(self, layers=(*self.layers, digest), history=(*self.history, entry))

    def with_environment(self, variables: Mapping[str, str]) -> Self:
        """Return the configuration with exactly these variables."""
        listed = [f"{name}={value}" for name, value in variables.items()]
        return replace(self, settings={**self.settings, "Env": listed})

    def with_setting(self, name: str, value: object) -> Self:
        return replace(self, settings={**self.settings, name: value})

    def with_labels(self, labels: Mapping[str, str]) -> Self:
        """Return the configuration with these labels added to its own."""
        merged = {**self.settings.get("Labels", {}), **labels}
        return replace(self, settings={**self.settings, "Labels": merged})

    def render(self) -> bytes:
        """Return the configuration's JSON. Equal configurations give equal bytes."""
        document = {
            **self.platform,
            "created": EPOCH_AS_TEXT,
            "config": self.settings,
            "rootfs": {"type": "layers", "diff_ids": self.layers},
            "history": self.history,
        }
        return json.dumps(document, sort_keys=True, separators=(",", ":")).encode()
