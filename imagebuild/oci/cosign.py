"""Signing, through the user's own cosign."""

import os
import subprocess
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from imagebuild.errors import RegistryError, UsageError
from imagebuild.events import Output
from imagebuild.host.machine import scratch_folder
from imagebuild.oci import credentials
from imagebuild.oci.reference import Reference
from imagebuild.oci.session import private_cas
from imagebuild.text import excerpt
from imagebuild.text.secrets import without_secrets

# As variables, which the user's own go before, and which a cosign that lacks the option ignores.
# A public transparency log would publish a private image's name.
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
        """Opens the key at once: a wrong password should not wait for an hour's compile."""
        if "PRIVATE KEY" in key:
            remedy = "Put it in a variable, and give --sign env://NAME."
            raise UsageError("--sign takes where a key is, and not the key", remedy=remedy)
        done = _run(["public-key", f"--key={key}"], {})
        if done.returncode:
            raise UsageError(
                f"cosign cannot open the key {key}",
                details=_said(done),
                remedy="Check its name, and COSIGN_PASSWORD.",
            )
        return cls(key, done.stdout, home, is_insecure)

    def sign(self, image: Reference, sbom: bytes | None, output: Output) -> None:
        env = _for_registry(image.registry)
        if self.is_insecure(image.registry):
            env |= {"COSIGN_ALLOW_HTTP_REGISTRY": "true", "COSIGN_ALLOW_INSECURE_REGISTRY": "true"}
        with scratch_folder(self.home) as folder:
            public, predicate = folder / "key.pub", folder / "sbom.json"
            public.write_text(self.public_key)
            predicate.write_bytes(sbom or b"")

            def ensure(verify: list[str], make: list[str]) -> None:
                offline = [f"--key={public}", "--insecure-ignore-tlog", str(image)]
                if _run([*verify, *offline], env).returncode:
                    done = _run([*make, f"--key={self.key}", "--yes", str(image)], env)
                    output(without_secrets(done.stderr))
                    if done.returncode:
                        message, remedy = f"cosign could not {make[0]} {image}", "Run it again."
                        raise RegistryError(message, details=_said(done), remedy=remedy)

            # In this order, since cosign 3 takes an attestation for a signature too.
            ensure(["verify"], ["sign"])
            if sbom:
                kind = "--type=cyclonedx"
                ensure(["verify-attestation", kind], ["attest", kind, f"--predicate={predicate}"])


def _for_registry(registry: str) -> dict[str, str]:
    """What cosign would not find in Docker's config."""
    account, env = credentials.find(registry, "push"), {}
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
        raise UsageError("--sign needs cosign", remedy="Install it.") from None
    except subprocess.TimeoutExpired:
        raise RegistryError(f"cosign {arguments[0]} did not end in {_TIMEOUT} s") from None


def _said(done: "subprocess.CompletedProcess[str]") -> list[str]:
    return excerpt.of_failure(without_secrets(done.stderr).splitlines(), tail=3)
