"""Which registries an engine treats as insecure."""

import socket
from collections.abc import Mapping
from ipaddress import ip_address, ip_network
from typing import Any
from urllib.parse import urlsplit


def is_listed(registry: str, config: Mapping[str, Any]) -> bool:
    """Tell whether the engine's RegistryConfig lists the registry, by its name or its network."""
    if named := (config.get("IndexConfigs") or {}).get(registry):
        return not named.get("Secure", True)
    # Every engine lists loopback, so that entry is nobody's choice to do without certificates.
    listed = (ip_network(cidr, strict=False) for cidr in config.get("InsecureRegistryCIDRs") or ())
    networks = [network for network in listed if not network.is_loopback]
    if not networks:
        return False
    try:
        found = socket.getaddrinfo(urlsplit(f"//{registry}").hostname, None)
    except OSError:
        return False
    return any(ip_address(each[4][0]) in network for each in found for network in networks)
