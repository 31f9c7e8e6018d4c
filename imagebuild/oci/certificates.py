"""A registry's private CAs and client certificate, from the folders in which engines look."""

import os
from contextlib import suppress
from pathlib import Path

_FOLDERS = (
    Path("~/.docker/certs.d"),
    Path("~/.config/docker/certs.d"),
    Path("/etc/docker/certs.d"),
    Path("~/.config/containers/certs.d"),
    Path("/etc/containers/certs.d"),
)


def private_cas(registry: str) -> list[Path]:
    """Return the registry's CA certificates."""
    return _readable(registry, "*.crt")


def client_pair(registry: str) -> tuple[str, str] | None:
    """Return the paths of the first NAME.cert and NAME.key that this user can read, or None."""
    keys = _readable(registry, "*.key")
    for certificate in _readable(registry, "*.cert"):
        if (key := certificate.with_suffix(".key")) in keys:
            return str(certificate), str(key)
    return None


def _readable(registry: str, pattern: str) -> list[Path]:
    found: list[Path] = []
    for folder in _FOLDERS:
        with suppress(OSError):
            found += sorted((folder.expanduser() / registry).glob(pattern))
    return [path for path in found if os.access(path, os.R_OK)]
