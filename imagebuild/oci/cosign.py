"""Signing images by running the user's installed cosign."""

import os
import subprocess
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from imagebuild.errors import RegistryError, UsageError
from imagebuild.events import Output
from imagebuild.host.home import scratch_folder
from imagebuild.oci import credentials
from imagebuild.oci.reference import Reference
from imagebuild.oci.session import private_cas
from imagebuild.text import excerpt
from imagebuild.text.secrets import without_secrets

# Uploading to a public transparency log would reveal a private image's name. These are variables
# and not flags, so that the user can override them, and a cosign without the option ignores them.
_DEFAULTS = {"COSIGN_TLOG_UPLOAD": "false", "COSIGN_USE_SIGNING_CONFIG": "false"}
_TIMEOUT = 600


@dataclass(frozen=True)
class Cosign:
    key: str
    public_key: str
    home: Path
    is_insecure: Callable[[str], bool]

    @classmethod
    def with_key(cls, key: str, home: Path, is_insecure: Callable[[str], bool]) -> Self:
        """Create a signer and test its key now, so that a wrong password fails before a build."""
        if "PRIVATE KEY" in key:
            remedy = "Put the key in an environment variable, and give --sign env://NAME."
            raise UsageError(
                "--sign takes the location of a key, not the key itself", remedy=remedy
            )
        done = _run(["public-key", f"--key={key}"], {})
        if done.returncode:
            raise UsageError(
                f"cosign cannot open the key {key}",
                details=_error_lines(done),
                remedy="Check the key's name, and COSIGN_PASSWORD.",
            )
        return cls(key, done.stdout, home, is_insecure)

    def sign(self, image: Reference, sbom: bytes | None, output: Output) -> None:
        env = _registry_variables(image.registry)
        if self.is_insecure(image.registry):
            env |= {"COSIGN_ALLOW_HTTP_REGISTRY": "true", "COSIGN_ALLOW_INSECURE_REGISTRY": "true"}
        with scratch_folder(self.home) as folder:
            public = folder / "key.pub"
            public.write_text(self.public_key)
            predicate = folder / "sbom.json"
            predicate.write_bytes(sbom or b"")

            def make_unless_verified(verify: list[str], make: list[str]) -> None:
                offline = [f"--key={public}", "--insecure-ignore-tlog", str(image)]
                if _run([*verify, *offline], env).returncode == 0:
                    return
                done = _run([*make, f"--key={self.key}", "--yes", str(image)], env)
                output(without_secrets(done.stderr))
                if done.returncode:
                    message = f"cosign could not {make[0]} {image}"
                    raise RegistryError(message, details=_error_lines(done), remedy="Run it again.")

            # Sign first: cosign 3 would accept an attestation as a signature, and skip signing.
            make_unless_verified(["verify"], ["sign"])
            if sbom:
                kind = "--type=cyclonedx"
                make_unless_verified(
                    ["verify-attestation", kind], ["attest", kind, f"--predicate={predicate}"]
                )


def _registry_variables(registry: str) -> dict[str, str]:
    """Return variables for the credentials and CAs that cosign cannot find in Docker's config."""
    account = credentials.find(registry, "push")
    env = {}
    if account.password:
        env["COSIGN_REGISTRY_USERNAME"] = account.username
        env["COSIGN_REGISTRY_PASSWORD"] = account.password
    if found := private_cas(registry):
        folders = [str(found[0].parent), os.environ.get("SSL_CERT_DIR", "/etc/ssl/certs")]
        env["SSL_CERT_DIR"] = ":".join(folders)
    return env


def _run(arguments: list[str], env: dict[str, str]) -> "subprocess.CompletedProcess[str]":
    try:
        return subprocess.run(
            ["cosign", *arguments],
            env={**_DEFAULTS, **env, **os.environ},
            stdin=subprocess.DEVNULL,
            capture_output=True,
            errors="replace",
            timeout=_TIMEOUT,
        )
    except FileNotFoundError:
        raise UsageError("--sign needs cosign", remedy="Install cosign.") from None
    except subprocess.TimeoutExpired:
        raise RegistryError(f"cosign {arguments[0]} did not end in {_TIMEOUT} s") from None


def _error_lines(done: "subprocess.CompletedProcess[str]") -> list[str]:
    return excerpt.of_failure(without_secrets(done.stderr).splitlines(), tail=3)
