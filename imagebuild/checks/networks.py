"""The network that RCCL must use in a run across nodes, as the catalogue names it."""

from collections.abc import Mapping
from functools import cache
from typing import Any

import yaml

from imagebuild import resources
from imagebuild.recipe.stack import Stack

VARIABLE = "NETWORKS"
"""The variable that gives a fabric check the names of its stack's network, joined by |."""


def variables(stack: Stack, check_env: Mapping[str, str]) -> dict[str, str]:
    """Return the variables that a fabric check gets from the network of the highest priority.

    There are none if the check's option `network` asks for another one.
    """
    components = (stack.components[name] for name in sorted(stack.components))
    offered = [each.spec.network for each in components if each.spec.network]
    network = max(offered, key=lambda each: each.priority, default=None)
    if network is None or not set(asked_for(check_env)) <= set(network.names):
        return {}
    selecting = {name: text for name, text in network.env.items() if name not in stack.env}
    return selecting | {VARIABLE: "|".join(network.names)}


def asked_for(check_env: Mapping[str, str]) -> tuple[str, ...]:
    """Return the names in the check's option `network`."""
    return _split(check_env.get("OPTION_NETWORK", ""))


def demanded(check_env: Mapping[str, str]) -> tuple[str, ...]:
    """Return the names of which every rank must log one."""
    of_stack = _split(check_env.get(VARIABLE, ""))
    return asked_for(check_env) or of_stack or tuple(_settings()["default"])


def for_hash(check_env: Mapping[str, str]) -> dict[str, str]:
    """Return what the stack's network adds to a check's hash."""
    names = list(_split(check_env.get(VARIABLE, "")))
    if not names or names in _settings()["not_hashed"]:
        return {}
    return {VARIABLE: check_env[VARIABLE]}


def _split(text: str) -> tuple[str, ...]:
    return tuple(name.strip() for name in text.split("|") if name.strip())


@cache
def _settings() -> Any:
    return yaml.safe_load((resources.DATA / "catalog" / "networks.yaml").read_bytes())
