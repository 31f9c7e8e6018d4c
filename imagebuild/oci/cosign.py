"""Signing images by running the user's installed cosign."""

import json
import os
import re
import subprocess
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from imagebuild.errors import RegistryError, UsageError
from imagebuild.events import Output
from imagebuild.host.home import scratch_folder
from imagebuild.oci import credentials, refusals
from imagebuild.oci.certificates import client_pair, private_cas
from imagebuild.oci.reference import Reference
from imagebuild.text import excerpt
from imagebuild.text.secrets import without_secrets

# Uploading to a public transparency log would reveal a private image's name. A signing config that
# names no service prevents that. Older versions take these variables, and so may a user.
_NO_LOG = {"COSIGN_TLOG_UPLOAD": "false", "COSIGN_USE_SIGNING_CONFIG": "false"}
_USER_CHOICES = (*_NO_LOG, "COSIGN_NEW_BUNDLE_FORMAT")
_NO_SERVICES = {
    "mediaType": "application/vnd.dev.sigstore.signingconfig.v0.2+json",
    "rekorTlogConfig": {},
    "tsaConfig": {},
}
# Before 3.0.4, cosign 3 downloads Sigstore's roots to verify with a key, unless it is given some.
_NO_ROOTS = {"mediaType": "application/vnd.dev.sigstore.trustedroot+json;version=0.1"}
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

    def sign(
        self, image: Reference, sbom: bytes | None, output: Output, provenance: bytes | None = None
    ) -> None:
        """Sign a digest, and attest its SBOM and its in-toto provenance, unless this key has."""
        env = _registry_variables(image.registry)
        if self.is_insecure(image.registry):
            env |= {"COSIGN_ALLOW_HTTP_REGISTRY": "true", "COSIGN_ALLOW_INSECURE_REGISTRY": "true"}
        predicates = {"cyclonedx": sbom, "slsaprovenance1": provenance and _predicate(provenance)}
        with scratch_folder(self.home) as folder:
            public = folder / "key.pub"
            public.write_text(self.public_key)
            to_verify, to_make, variables = _offline_options(folder)
            env |= variables

            def make_unless_verified(verify: list[str], make: list[str]) -> None:
                offline = [f"--key={public}", "--insecure-ignore-tlog", *to_verify, str(image)]
                if _run([*verify, *offline], env).returncode == 0:
                    return
                done = _run([*make, f"--key={self.key}", "--yes", *to_make, str(image)], env)
                output(without_secrets(done.stderr))
                if done.returncode:
                    raise _failure(f"cosign could not {make[0]} {image}", done)

            # Sign first: cosign 3 would accept an attestation as a signature, and skip signing.
            make_unless_verified(["verify"], ["sign"])
            for name, content in predicates.items():
                if content:
                    kind, path = f"--type={name}", folder / f"{name}.json"
                    path.write_bytes(content)
                    make_unless_verified(
                        ["verify-attestation", kind], ["attest", kind, f"--predicate={path}"]
                    )


def _predicate(statement: bytes) -> bytes:
    try:
        return json.dumps(json.loads(statement)["predicate"]).encode()
    except (ValueError, LookupError, TypeError):
        raise RegistryError("the image's provenance is not an in-toto statement") from None


def _offline_options(folder: Path) -> tuple[list[str], list[str], dict[str, str]]:
    """Return what keeps this cosign off the internet: flags to verify, flags to sign, variables."""
    # Some builds do not state their version. The help lists each flag that is not deprecated.
    flags = dict(re.findall(r"(?m)^ +--([\w-]+)=(.*):$", _run(["sign", "--help"], {}).stdout))
    is_cosign_2 = "tlog-upload" in flags and flags.get("new-bundle-format") != "true"
    roots, services = folder / "roots.json", folder / "services.json"
    roots.write_text(json.dumps(_NO_ROOTS))
    services.write_text(json.dumps(_NO_SERVICES))
    to_verify = [] if is_cosign_2 else [f"--trusted-root={roots}"]
    if "COSIGN_SIGNING_CONFIG" in os.environ and not is_cosign_2:
        return to_verify, [], {}
    if "tlog-upload" in flags or any(name in os.environ for name in _USER_CHOICES):
        return to_verify, [], _NO_LOG
    # Flags, because a cosign that lacks one fails, where it would ignore a variable and upload.
    return to_verify, [f"--signing-config={services}", *to_verify], {}


def _failure(message: str, done: "subprocess.CompletedProcess[str]") -> RegistryError:
    details, known = _error_lines(done), refusals.recognised(done.stderr)
    if isinstance(known, refusals.ImmutableTag):
        remedy = "Exempt the tags sha256-* from immutability: cosign rewrites them."
        return refusals.ImmutableTag(message, details=details, remedy=remedy)
    advice = known.problems[0].remedy if known else "Run it again."
    return RegistryError(message, details=details, remedy=advice)


def _registry_variables(registry: str) -> dict[str, str]:
    """Return variables for the credentials and certificates that cosign cannot find itself."""
    account = credentials.find(registry, "push")
    env = {}
    if account.password:
        env["COSIGN_REGISTRY_USERNAME"] = account.username
        env["COSIGN_REGISTRY_PASSWORD"] = account.password
    if found := private_cas(registry):
        folders = [str(found[0].parent), os.environ.get("SSL_CERT_DIR", "/etc/ssl/certs")]
        env["SSL_CERT_DIR"] = ":".join(folders)
    if pair := client_pair(registry):
        env["COSIGN_REGISTRY_CLIENT_CERT"], env["COSIGN_REGISTRY_CLIENT_KEY"] = pair
    return env


def _run(arguments: list[str], env: dict[str, str]) -> "subprocess.CompletedProcess[str]":
    try:
        return subprocess.run(
            ["cosign", *arguments],
            env={**env, **os.environ},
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
