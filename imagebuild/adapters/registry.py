"""Images in OCI registries: looked at and tagged without pulling them."""

import hashlib
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass

from imagebuild.adapters.registry_session import Scopes, Session
from imagebuild.errors import RegistryError
from imagebuild.model.reference import Reference
from imagebuild.ports import Emit

# With fewer, a registry answers with another format and its digest, or with "not found".
_ACCEPT = {
    "Accept": "application/vnd.oci.image.index.v1+json, application/vnd.oci.image.manifest.v1+json,"
    " application/vnd.docker.distribution.manifest.list.v2+json,"
    " application/vnd.docker.distribution.manifest.v2+json"
}


@dataclass(frozen=True)
class _Manifest:
    """Kept as bytes: written out again, it would have another digest."""

    content: bytes
    media_type: str

    @property
    def digest(self) -> str:
        return _digest(self.content)


class Registries:
    def __init__(self, emit: Emit, is_insecure: Callable[[str], bool]) -> None:
        self._emit = emit
        self._is_insecure = is_insecure
        self._sessions: dict[str, Session] = {}

    def digest(self, reference: Reference) -> str | None:
        # Docker Hub counts a GET against its rate limit, and a HEAD not.
        url, session = f"{reference.path}/manifests/{reference.target}", self._session(reference)
        response = session.request("HEAD", url, _pull(reference), accept=[404], headers=_ACCEPT)
        if response.status_code == 404:
            return None
        return response.headers.get("Docker-Content-Digest") or self._manifest(reference).digest

    def require_push_access(self, repository: Reference) -> None:
        """Only an upload shows it: a token is handed out whatever rights it carries."""
        session, scopes = self._session(repository), _push(repository)
        begun = session.request("POST", f"{repository.path}/blobs/uploads/", scopes)
        with suppress(RegistryError, KeyError):  # one that is left open expires
            session.request("DELETE", begun.headers["Location"], scopes, accept=range(400, 600))

    def tag(self, image: Reference, target: Reference) -> None:
        self._put(self._manifest(image), target)

    def _manifest(self, reference: Reference) -> _Manifest:
        url = f"{reference.path}/manifests/{reference.target}"
        response = self._session(reference).request("GET", url, _pull(reference), headers=_ACCEPT)
        manifest = _Manifest(response.content, response.headers.get("Content-Type", ""))
        if reference.digest not in (None, manifest.digest):
            raise RegistryError(f"{reference.registry} gave another manifest than {reference}")
        return manifest

    def _put(self, manifest: _Manifest, target: Reference) -> None:
        url, headers = (
            f"{target.path}/manifests/{target.target}",
            {"Content-Type": manifest.media_type},
        )
        response = self._session(target).request(
            "PUT", url, _push(target), headers=headers, data=manifest.content
        )
        if (
            response.headers.get("Docker-Content-Digest") or self.digest(target)
        ) != manifest.digest:
            raise RegistryError(f"{target.registry} did not store {target} as {manifest.digest}")

    def _session(self, reference: Reference) -> Session:
        if reference.registry not in self._sessions:
            session = Session(reference.registry, self._emit, self._is_insecure)
            self._sessions[reference.registry] = session
        return self._sessions[reference.registry]


def _pull(reference: Reference) -> Scopes:
    return (f"repository:{reference.path}:pull",)


def _push(reference: Reference) -> Scopes:
    return (f"repository:{reference.path}:pull,push",)


def _digest(content: bytes) -> str:
    return f"sha256:{hashlib.sha256(content).hexdigest()}"
