"""Registry credentials: from the environment, or else from Docker's config and its helpers."""

import os
import warnings
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal

from docker import auth, credentials
from docker.errors import DockerException

from imagebuild.errors import UsageError

Action = Literal["pull", "push"]


@dataclass(frozen=True)
class Credentials:
    username: str = ""
    password: str = field(default="", repr=False)
    identity_token: str = field(default="", repr=False)
    trouble: str = ""
    """Why the credentials are empty, if Docker's config names a helper that failed."""

    def for_engine(self) -> Mapping[str, str]:
        """Return the credentials in the form that the Docker API takes."""
        if self.identity_token:
            return {"identitytoken": self.identity_token}
        return {"username": self.username, "password": self.password} if self.username else {}

    def advice(self, registry: str, action: Action) -> str:
        """Return the remedy to show when the registry refuses these credentials."""
        if self.username or self.identity_token:
            return (
                f"Check that {self.username or 'the account'} may {action} there, and its password."
            )
        variables = f"IMAGEBUILD_{action.upper()}_REGISTRY, _USERNAME and _PASSWORD"
        return f"{self.trouble}Run `docker login {registry}`, or set {variables}."


def find(registry: str, action: Action) -> Credentials:
    """Look up a registry's credentials. They are never cached, since a token may be renewed."""
    accounts = ["PUSH"] if action == "push" else ["PULL", "PUSH"]
    for account in accounts:
        names = [f"IMAGEBUILD_{account}_{part}" for part in ("REGISTRY", "USERNAME", "PASSWORD")]
        host, username, password = (os.environ.get(name, "").strip("\r\n") for name in names)
        if not (username or password):
            continue
        if not (host and username and password):
            remedy = "The registry must be named, so that the password is sent to no other."
            raise UsageError(f"set all of {', '.join(names)}, or none", remedy=remedy)
        if auth.resolve_index_name(host) == registry:
            return Credentials(username, password)
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            found = auth.load_config().resolve_authconfig(registry) or {}
    except (DockerException, credentials.StoreError, OSError, ValueError):
        # A build that needs nothing from a broken helper must still work.
        return Credentials(trouble="Docker's credential helper is missing or failed. ")
    entry = {key.lower(): value or "" for key, value in found.items()}
    return Credentials(*(entry.get(key, "") for key in ("username", "password", "identitytoken")))
