"""Observe the documents that imagebuild stores, as it writes them."""

import json

from imagebuild import __version__
from imagebuild.oci.names import KEY_LABEL, STEP_LABEL
from imagebuild.oci.reference import Reference
from imagebuild.pin_types import PinKey
from imagebuild.pins import locks
from imagebuild.release import own_tags, sbom
from imagebuild.steps import keys, manifest
from tests.contract import fixture_files, stacks

DIGEST = "sha256:" + "d" * 64
THEN = "2020-01-02T03:04:05+00:00"
LOCK = {
    PinKey("images", "example.invalid/base:1"): "sha256:" + "b" * 64,
    PinKey("archives", "https://example.invalid/plugin-2.0.tar.gz"): "a" * 64,
    PinKey("archives", "a bundle #2.tar"): "e" * 64,
    PinKey("commits", "https://example.invalid/library.git tag v1.0"): "c" * 40,
}
PACKAGES = {PinKey("packages", "numactl"): "libnuma1=2.0 numactl=2.0"}
SURVEY = [
    "os\tubuntu\t22.04\n",
    "deb\tlibstdc++6\t1:12.3.0-1ubuntu1~22.04+b1\tamd64\n",
    "rpm\tglibc\t2.34-100.el9\tx86_64\n",
    "pypi\tPrimus_Turbo\t0.2+rocm7.1\n",
]


def observe(tree):
    image = Reference.parse(f"example.invalid/app@{DIGEST}")
    released = fixture_files.released("documents")
    topic = {
        # Format 1 is only read. test_reading.py shows that.
        "verdict": released["verdict"],
        "releases": released["releases"],
        "lock": {
            "recipe": locks.render(LOCK).decode(),
            "refreshed": locks.render(LOCK | PACKAGES).decode(),
        },
        "tags": {
            "candidate": str(own_tags.candidate(image, "f" * 64)),
            "immutable": str(own_tags.immutable(image, "app")),
            "sbom": str(own_tags.beside(image, "sbom")),
        },
        "manifest": {},
        "labels": {},
        "sbom": {"media type": sbom.MEDIA_TYPE},
    }
    for name in ("plain", "sources", "builder"):
        stack = stacks.own(name)
        # The keys are made up, so that a change to a script leaves these documents alone.
        made_up = {each: stacks.digest(f"key of {each}") for each in stack.components}
        topic["manifest"][name] = manifest.render(stack, stacks.pins_of(stack), made_up).decode()
    used = {"tool": {"image_id": DIGEST}}
    built = manifest.with_images(topic["manifest"]["plain"].encode(), used)
    topic["manifest"]["with images"] = built.decode()
    topic["labels"] = _labels(built)
    for name in ("sources", "builder"):
        text = sbom.render(json.loads(topic["manifest"][name]), DIGEST, SURVEY, THEN).decode()
        topic["sbom"][name] = text.replace(f'"{__version__}"', '"<version>"')
    return topic


def _labels(built):
    stack = stacks.own("plain")
    held = stacks.pins_of(stack)
    keyed = keys.keyed_steps(stack, held)
    own = {STEP_LABEL: keyed[-1].name, KEY_LABEL: keyed[-1].key}
    return manifest.labels(stack, held) | keys.labels(keyed) | manifest.as_label(built) | own
