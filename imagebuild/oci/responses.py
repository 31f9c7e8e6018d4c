"""What all requests to a registry's API share: their scopes, and reading their responses."""

import hashlib
from collections.abc import Iterator
from contextlib import contextmanager

from imagebuild.errors import RegistryError
from imagebuild.oci.reference import Reference
from imagebuild.oci.session import Scopes


@contextmanager
def parsing(reference: Reference) -> Iterator[None]:
    """Turn a failure to parse the registry's response into a RegistryError."""
    try:
        yield
    except (ValueError, LookupError, TypeError, AttributeError) as error:
        message = f"invalid response from registry {reference.registry} for {reference}"
        raise RegistryError(message, remedy="Is a proxy or a login page in the way?") from error


def pull_scopes(reference: Reference) -> Scopes:
    return (f"repository:{reference.path}:pull",)


def push_scopes(reference: Reference) -> Scopes:
    return (f"repository:{reference.path}:pull,push",)


def digest_of(content: bytes) -> str:
    return f"sha256:{hashlib.sha256(content).hexdigest()}"
