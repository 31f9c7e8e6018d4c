"""Exporting a published image with its proof, and releasing the archive at another site."""

import subprocess
import tarfile
import uuid

import pytest

from tests.engine.test_signing import signer  # noqa: F401
from tests.support import programs, registry
from tests.support.crash_points import REGISTRIES
from tests.support.registry import Repository
from tests.support.releases import NO_ENGINE

pytestmark = pytest.mark.xdist_group("releases")


class Gap:
    """A site that publishes, and an empty repository `there`."""

    def __init__(self, home, made, address):
        self.home, self.made = home, made
        self.there = Repository(address, f"site/{uuid.uuid4().hex[:12]}")

    def export(self, digest, *options):
        """Return the path of a new archive."""
        path = self.home.project.folder / f"{uuid.uuid4().hex[:8]}.tar"
        options = ("--format=oci", f"--output={path}", f"--digest={digest}", *options)
        self.home.run("export", *options).expect(0)
        return path

    def release(self, path, *options):
        return self.home.run("promote", f"--repository={self.there}", f"--from={path}", *options)


@pytest.fixture
def gap(campaign):
    made = campaign.releases[next(iter(REGISTRIES))]
    with made.copy() as home:
        yield Gap(home, made, made.address)


def test_the_proof_crosses_to_a_registry_with_referrers_and_back(gap, signer):  # noqa: F811
    home, digest = gap.home, gap.made.candidate
    home.promote(digest, f"--sign={signer.key}").expect(0)
    offline = [f"--key={signer.home}/cosign.pub", "--insecure-ignore-tlog"]

    def proof(repository):
        image = f"{repository}:app"
        for words in (["verify"], ["verify-attestation", "--type=cyclonedx"]):
            subprocess.run(["cosign", *words, *offline, image], check=True, capture_output=True)
        sbom, provenance, inspected = (
            home.project.run(command, image, "--json", **NO_ENGINE).expect(0).json
            for command in ("sbom", "provenance", "inspect")
        )
        return sbom, provenance, inspected["digest"], inspected["checks"]

    original = proof(home.name)
    with registry.with_referrers() as address:
        middle = Gap(home, gap.made, address)
        middle.release(gap.export(digest), f"--digest={digest[7:19]}").expect(0)
        assert proof(middle.there) == original
        path = gap.export(digest, f"--repository={middle.there}")
    assert gap.release(path).expect(0).recipe["published"]
    assert proof(gap.there) == original
    assert not gap.release(path).expect(0).recipe["published"]


def test_skopeo_copies_the_image_with_its_digest(gap):
    path = gap.export(gap.made.candidate)
    options = ["--insecure-policy", "copy", "--preserve-digests", "--dest-tls-verify=false"]
    places = [f"oci-archive:{path}", f"docker://{gap.there}:copied"]
    subprocess.run([programs.required("skopeo"), *options, *places], check=True)
    assert gap.there.digest("copied") == gap.made.candidate


def test_the_rule_is_applied_again_at_the_site(gap):
    path = gap.export(gap.made.candidate)
    gap.home.recipe(3, checks=[{"name": "local", "tier": "gpu", "run": "true"}])
    gap.release(path).expect(5, "local (gpu): not run")
    gap.release(path, f"--digest={gap.made.first}").expect(2, "right archive")
    assert not gap.there.tags()
    gap.release(path, "--allow-skip=gpu").expect(0)


def test_withdrawals_cross_even_for_an_image_that_has_not(gap):
    made = gap.made
    earlier = gap.export(made.second)
    gap.home.run("rollback", "--reason=it hangs").expect(0)
    refused = gap.home.run("export", "--format=oci", "--output=no.tar", f"--digest={made.second}")
    refused.expect(5, "it hangs")
    gap.release(gap.export(made.first)).expect(0)
    gap.release(earlier).expect(5, "it hangs")

    gap.home.promote(made.second, "--reinstate").expect(0)
    gap.release(gap.export(made.second)).expect(0)
    assert gap.there.digest("app") == made.second


def test_an_update_leaves_out_the_layers_that_the_site_must_have(gap):
    made = gap.made
    whole = gap.export(made.second)
    update = gap.export(made.candidate, f"--since={gap.home.name}:app")
    shared = {*gap.home.repository.layers(made.second)} & {
        *gap.home.repository.layers(made.candidate)
    }
    with tarfile.open(update) as tar:
        held = {f"sha256:{name.rpartition('/')[2]}" for name in tar.getnames()}
    assert shared
    assert held.isdisjoint(shared)

    gap.release(update).expect(6, "leaves out", made.second)
    assert not gap.there.tags()
    gap.release(whole).expect(0)
    gap.release(update).expect(0)
    assert gap.there.digest("app") == made.candidate
    assert shared < gap.there.contents().keys()


def test_a_damaged_layer_moves_no_tag_even_if_the_site_has_it(gap):
    gap.release(gap.export(gap.made.second)).expect(0)
    path, before = gap.export(gap.made.candidate), gap.there.digests()
    with tarfile.open(path) as tar:
        base = max(tar, key=lambda member: member.size)
    with path.open("r+b") as file:
        file.seek(base.offset_data + base.size // 2)
        file.write(b"damage")
    gap.release(path).expect(3, "damaged or incomplete", base.name)
    assert gap.there.digests() == before
