"""The memory that it takes to carry an image with a large layer across an air gap."""

import hashlib
import json
import random
import sys
import uuid
from collections.abc import Iterator
from functools import partial

from benchmarks.lab import IMAGEBUILD, Lab, timed
from benchmarks.tool import PEAK_MEMORY
from imagebuild.oci.names import KEY_LABEL, MANIFEST_LABEL
from imagebuild.oci.reference import Reference
from imagebuild.oci.registry import OCI_MANIFEST, Manifest, Registry
from imagebuild.oci.responses import digest_of
from imagebuild.oci.session import Stream
from imagebuild.release.attachments import Attachments
from imagebuild.release.records import Record

_OWNER = "air-gap"
_MEGABYTE = 1_000_000


def run(lab: Lab, scale: float) -> None:
    lab.measure("tool/memory/archive", partial(_peaks, lab, int(2000 * scale)))


def _peaks(lab: Lab, megabytes: int) -> int:
    """The higher peak in MB, of `export` and of `promote --from`."""
    folder = lab.folder / _OWNER
    recipe = lab.recipe(_OWNER, folder, {"base": {"image": "example.invalid/base:1"}})
    home, site = (Reference.parse(f"{lab.registry}/{uuid.uuid4().hex[:8]}") for _ in range(2))
    registry = Registry(print, lambda _: False)
    digest = _upload(registry, home, recipe.stem, megabytes)
    archive = folder / "image.tar"

    def peak(command: str, repository: Reference, *options: str) -> int:
        words = [*IMAGEBUILD, command, recipe, f"--repository={repository}", *options]
        measured = [sys.executable, "-c", PEAK_MEMORY, *words]
        seconds, said = timed(measured, folder, IMAGEBUILD_HOME=str(lab.home(_OWNER)))
        print(f"{command} of {megabytes} MB: {int(said)} MB of memory, {seconds} s")
        return int(said)

    peaks = [
        peak("export", home, "--format=oci", f"--digest={digest}", f"--output={archive}"),
        peak("promote", site, f"--from={archive}"),
    ]
    if registry.digest(site.tagged(recipe.stem)) != digest:
        raise SystemExit("The archive was not released.")
    archive.unlink()
    return max(peaks)


def _upload(registry: Registry, repository: Reference, recipe: str, megabytes: int) -> str:
    """Store a candidate with one layer of random bytes, and return its digest."""

    def chunks() -> Iterator[bytes]:
        chance = random.Random(0)
        return (chance.randbytes(_MEGABYTE) for _ in range(megabytes))

    hashed = hashlib.sha256()
    for chunk in chunks():
        hashed.update(chunk)
    layer, size = f"sha256:{hashed.hexdigest()}", megabytes * _MEGABYTE
    registry.upload_blob(repository.at(layer), lambda: Stream(chunks(), size))

    labels = {KEY_LABEL: "0" * 64, MANIFEST_LABEL: json.dumps({"recipe": recipe, "components": {}})}
    config = json.dumps({"config": {"Labels": labels}}).encode()
    registry.upload_blob(repository.at(digest_of(config)), config)

    def descriptor(kind: str, digest: str, size: int) -> dict[str, object]:
        return {"mediaType": f"application/vnd.oci.image.{kind}", "digest": digest, "size": size}

    fields = {
        "schemaVersion": 2,
        "mediaType": OCI_MANIFEST,
        "config": descriptor("config.v1+json", digest_of(config), len(config)),
        "layers": [descriptor("layer.v1.tar", layer, size)],
    }
    manifest = Manifest(json.dumps(fields).encode(), OCI_MANIFEST)
    image = repository.at(manifest.digest)
    registry.put_manifest(manifest, image)
    upload = Record(kind="upload", run="benchmark", digest=manifest.digest, at="", recipe=recipe)
    Attachments(registry, image).add_record(upload)
    return manifest.digest
