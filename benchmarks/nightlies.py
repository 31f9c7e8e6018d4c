"""Releases that are stored as real ones are, with nothing compiled. The tests use them too."""

import json
import random
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from hashlib import sha256
from typing import Any

from imagebuild.checks.rccl_tests import verdict
from imagebuild.oci.names import KEY_LABEL, MANIFEST_LABEL
from imagebuild.oci.reference import Reference
from imagebuild.oci.registry import OCI_MANIFEST, Manifest, Registry
from imagebuild.oci.responses import digest_of
from imagebuild.release import bandwidth, contents, own_tags, provenance, sbom
from imagebuild.release.attachments import Attachments
from imagebuild.release.history import ReleaseLog
from imagebuild.release.records import CheckEntry, Record

_FIRST_NIGHT = datetime(2024, 1, 1, 3, tzinfo=UTC)
_SIZES = [8 << power for power in range(28)]


@dataclass(frozen=True)
class Night:
    """What one release holds. `packages` are lines of the survey, and `logs` are by check."""

    components: Mapping[str, Mapping[str, Any]]
    packages: Sequence[str] = ()
    logs: Mapping[str, str] = field(default_factory=dict)
    tag: str = "{recipe}-{date}"
    is_summed_up: bool = True
    """Before format 3, a release's record did not say what its image holds."""


def release(log: ReleaseLog, number: int, night: Night) -> Reference:
    """Store an image with its documents, records and tags, and return it by digest."""
    at = _FIRST_NIGHT + timedelta(days=number)
    key = sha256(f"{log.recipe} {number}".encode()).hexdigest()
    manifest = {
        "recipe": log.recipe,
        "base": {"image": "rocm/base:7.1", "digest": digest_of(b"base")},
        "components": {name: {"from_base": False, **it} for name, it in night.components.items()},
    }
    labels = {KEY_LABEL: key, MANIFEST_LABEL: json.dumps(manifest)}
    stored = _image(log.registry, log.repository, labels)
    image = log.repository.at(stored.digest)
    tag = night.tag.format(recipe=log.recipe, date=f"{at:%Y%m%d}")
    for name in (
        own_tags.staging(image, key, stored.digest),
        own_tags.candidate(image, key),
        own_tags.immutable(image, log.recipe),
        image.tagged(tag),
    ):
        log.registry.put_manifest(stored, name)

    beside = Attachments(log.registry, image)
    survey = ["os\tubuntu\t24.04", *night.packages]
    beside.add_document(own_tags.SBOM, sbom.render(manifest, image.target, survey, at.isoformat()))
    statement = {"_type": provenance.MEDIA_TYPE, "subject": image.target}
    beside.add_document(own_tags.PROVENANCE, json.dumps(statement).encode())
    upload = Record(
        kind="upload",
        run=key[:12],
        digest=image.target,
        at=at.isoformat(),
        recipe=log.recipe,
        key=key,
        checks=tuple(_entry(name, text) for name, text in night.logs.items()),
    )
    beside.add_record(upload)
    summary = contents.summed_up(beside, [upload]) if night.is_summed_up else None
    more = {"kind": "release", "run": key[12:24], "tags": {tag: None}, "checks": ()}
    log.add(upload.model_copy(update={**more, "contents": summary}))
    return image


def years(count: int) -> Iterator[Night]:
    """Yield nightlies of 1,000 packages, of which some change every night, with two checks."""
    chance = random.Random(0)

    def word() -> str:
        return "".join(chance.choices("abcdefghilmnoprstuvx", k=chance.randint(4, 12)))

    def version() -> str:
        return ".".join(str(chance.randrange(limit)) for limit in (5, 30, 12))

    def package(name: str) -> str:
        if name.startswith("lib"):
            return f"deb\t{name}\t{version()}-{chance.randrange(9)}ubuntu1\tamd64\t{name[3:]}"
        return f"pypi\t{name}\t{version()}"

    names = [f"lib{word()}" for _ in range(750)] + [word() for _ in range(249)]
    packages = {name: package(name) for name in names}
    for number in range(count):
        packages |= {name: package(name) for name in chance.sample(names, 3)}
        ucx = {"version": f"1.{15 + 5 * number // count}.0"}
        rccl = {"version": "develop", "branch": "develop", "commit": chance.randbytes(20).hex()}
        logs = {
            "all-reduce": log(320 * chance.gauss(1, 0.003)),
            "all-reduce across nodes": log(180 * chance.gauss(1, 0.003), nodes=2),
        }
        listed = [*packages.values(), "deb\tlibssl3t64\t3.0.13-0ubuntu3\tamd64\topenssl"]
        yield Night({"ucx": ucx, "rccl": rccl}, listed, logs)


def log(peak: float, nodes: int = 1, gpu: str = "MI300X", latency_us: float = 25) -> str:
    """Return a log of all_reduce_perf, whose bus bandwidth tends to `peak`."""
    ranks = 8 * nodes
    factor = 2 * (ranks - 1) / ranks
    lines = [
        "# Collective test starting: all_reduce_perf",
        f"# nThread 1 nGpus 8 minBytes 8 maxBytes {_SIZES[-1]} step: 2(factor) validation: 1",
        *(
            f"#  Rank {rank} Group 0 Pid 1 on node{rank // 8} device 0 [0:5:0] AMD Instinct {gpu}"
            for rank in range(ranks)
        ),
        *(f"node{n // 8}:1:1 [{n % 8}] NCCL INFO Using network ROCM-IB" for n in range(ranks)),
        "# out-of-place in-place",
        "# size count type redop root" + " time algbw busbw #wrong" * 2,
    ]
    for size in _SIZES:
        time = latency_us + size * factor / peak / 1e3
        figures = f"  {time:.2f}  {size / time / 1e3:.2f}  {size * factor / time / 1e3:.2f}  0"
        lines.append(f"  {size}  {size // 4}  float  sum  -1{figures * 2}")
    lines += ["# Out of bounds values : 0 OK", f"# Avg bus bandwidth : {peak / 4:g}"]
    return "\n".join(lines) + "\n"


def _entry(name: str, text: str) -> CheckEntry:
    measured = verdict.judge(text.splitlines(keepends=True))
    return CheckEntry(
        hash=sha256(name.encode()).hexdigest(),
        name=name,
        tier="gpu",
        result=measured.verdict,
        detail="; ".join(measured.reasons),
        measurement=bandwidth.pack(measured),
    )


def _image(registry: Registry, repository: Reference, labels: Mapping[str, str]) -> Manifest:
    config = json.dumps({"config": {"Labels": labels}}).encode()
    registry.upload_blob(repository.at(digest_of(config)), config)
    media_type = "application/vnd.oci.image.config.v1+json"
    described = {"mediaType": media_type, "digest": digest_of(config), "size": len(config)}
    manifest = {"schemaVersion": 2, "mediaType": OCI_MANIFEST, "config": described, "layers": []}
    return Manifest(json.dumps(manifest).encode(), OCI_MANIFEST)
