"""An image's provenance: an in-toto statement with a SLSA v1 predicate."""

import json
from collections.abc import Iterator, Mapping
from dataclasses import asdict
from typing import Any

from pydantic import TypeAdapter

from imagebuild import __version__
from imagebuild.oci.reference import Reference
from imagebuild.pin_types import Pins
from imagebuild.recipe.revision import Revision
from imagebuild.recipe.stack import Stack
from imagebuild.text.secrets import without_secrets

MEDIA_TYPE = "application/vnd.in-toto+json"
BUILD_TYPE = "urn:imagebuild:recipe:v1"

Descriptor = dict[str, Any]


def render(
    image: Reference,
    stack: Stack,
    manifest: Mapping[str, Any],
    *,
    key: str,
    revision: Revision,
    host: str,
    environ: Mapping[str, str],
    now: str,
    pins: Pins | None = None,
) -> bytes:
    """Return the statement as JSON. `manifest` is the image's own.

    Pins go by the names of components and packages, so they hold no URL and no secret.
    """
    dependencies = [
        _image(role, manifest[role]) for role in ("base", "builder") if role in manifest
    ]
    if revision.commit:
        dependencies.append({"name": "recipes", "digest": {"gitCommit": revision.commit}})
        if revision.is_modified:
            dependencies[-1]["annotations"] = {"modified": True}
    parameters = {"recipe": manifest["recipe"]}
    if revision.overrides:
        parameters["overrides"] = revision.overrides
    for name, described in manifest["components"].items():
        dependencies += _component(name, described, stack)

    internal: dict[str, object] = {"key": key, "platform": stack.base.platform}
    if pins:
        internal["pins"] = asdict(pins)
    builder, invocation = _builder(host, environ)
    metadata = {"finishedOn": now.replace("+00:00", "Z")}
    if invocation:
        metadata["invocationId"] = invocation
    statement = {
        "_type": "https://in-toto.io/Statement/v1",
        "subject": [{"name": image.repository, "digest": _digest_set(image.target)}],
        "predicateType": "https://slsa.dev/provenance/v1",
        "predicate": {
            "buildDefinition": {
                "buildType": BUILD_TYPE,
                "externalParameters": parameters,
                "internalParameters": internal,
                "resolvedDependencies": dependencies,
            },
            "runDetails": {
                "builder": {"id": builder, "version": {"imagebuild": __version__}},
                "metadata": metadata,
            },
        },
    }
    return (without_secrets(json.dumps(statement, indent=2)) + "\n").encode()


def revision_in(content: bytes | None) -> Revision:
    """Return the revision that a statement names. One that is missing or damaged names none."""
    try:
        definition = json.loads(content or b"")["predicate"]["buildDefinition"]
        overrides = tuple(definition["externalParameters"].get("overrides", ()))
        for each in definition["resolvedDependencies"]:
            if each["name"] == "recipes":
                return Revision(each["digest"]["gitCommit"], "annotations" in each, overrides)
    except (ValueError, LookupError, TypeError, AttributeError):
        return Revision(None)
    return Revision(None, bool(overrides), overrides)


def pins_in(content: bytes | None) -> Pins | None:
    """Return the pins that the image was built from, or None if the statement lacks them."""
    try:
        internal = json.loads(content or b"")["predicate"]["buildDefinition"]["internalParameters"]
        pins = TypeAdapter(Pins).validate_python(internal["pins"])
    except (ValueError, LookupError, TypeError):
        return None
    return pins if pins.base else None


def version_in(content: bytes | None) -> str | None:
    """Return the version of imagebuild that wrote a statement."""
    try:
        builder = json.loads(content or b"")["predicate"]["runDetails"]["builder"]
        return str(builder["version"]["imagebuild"])
    except (ValueError, LookupError, TypeError):
        return None


def _image(role: str, described: Mapping[str, str]) -> Descriptor:
    uri = f"docker://{described['image']}"
    return {"name": role, "uri": uri, "digest": _digest_set(described["digest"])}


def _component(name: str, described: Mapping[str, Any], stack: Stack) -> Iterator[Descriptor]:
    """Yield a component's source, its patches, and the compiled image of it that was used."""
    source = stack.components[name].source if name in stack.components else None
    location: Descriptor = {}
    if described.get("local"):
        location["annotations"] = {"local": described["local"]}
    elif source and source.uri:
        location["uri"] = source.uri
    if described.get("commit"):
        yield {"name": f"{name} source", **location, "digest": {"gitCommit": described["commit"]}}
    elif described.get("sha256"):
        yield {"name": f"{name} source", **location, "digest": _digest_set(described["sha256"])}
    for patch in described.get("patches", ()):
        yield {"name": f"{name} patch {patch['name']}", "digest": _digest_set(patch["sha256"])}
    if described.get("image"):
        # In the shared cache, an image goes by its manifest's digest. Otherwise it has only an id.
        in_cache = described.get("digest")
        yield {
            "name": f"{name} component",
            "digest": _digest_set(in_cache or described["image"]),
            "annotations": {"key": described["key"], "inSharedCache": bool(in_cache)},
        }


def _builder(host: str, environ: Mapping[str, str]) -> tuple[str, str | None]:
    """Return the builder's id and the run's: those of the CI job, or else the host's name."""
    if (server := environ.get("GITHUB_SERVER_URL")) and environ.get("GITHUB_WORKFLOW_REF"):
        run = f"{environ.get('GITHUB_REPOSITORY')}/actions/runs/{environ.get('GITHUB_RUN_ID')}"
        return f"{server}/{environ['GITHUB_WORKFLOW_REF']}", f"{server}/{run}"
    if (project := environ.get("CI_PROJECT_URL")) and environ.get("CI_RUNNER_ID"):
        return f"{project}/-/runners/{environ['CI_RUNNER_ID']}", environ.get("CI_JOB_URL")
    return f"urn:imagebuild:host:{host}", None


def _digest_set(digest: str) -> dict[str, str]:
    return {"sha256": digest.removeprefix("sha256:")}
