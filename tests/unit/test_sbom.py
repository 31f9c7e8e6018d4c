"""Source packages in the SBOM. tests/real/test_scanners.py has the real syft and grype."""

import json

import pytest

from imagebuild.release import sbom

DIGEST = f"sha256:{'1' * 64}"
MANIFEST = {"recipe": "app", "base": {"image": "base", "digest": DIGEST}, "components": {}}


@pytest.mark.parametrize(
    ("line", "purl", "source"),
    [
        ("deb,bash,5.2,all,", "bash@5.2?arch=all", None),
        ("deb,libc6,2.41,all,glibc", "libc6@2.41?arch=all&upstream=glibc", ("glibc", "2.41")),
        ("deb,a,1+b1,,c++ (2:1)", "a@1%2Bb1?upstream=c%2B%2B%402:1", ("c++", "2:1")),
        ("rpm,a,2:1-3,,b-c-1-3.src.rpm", "a@1-3?epoch=2&upstream=b-c-1-3.src.rpm", ("b-c", "1-3")),
    ],
)
def test_a_package_names_its_source(line, purl, source):
    survey = [line.replace(",", "\t") + "\n"]
    _, entry = json.loads(sbom.render(MANIFEST, DIGEST, survey, "2020"))["components"]
    assert entry["purl"].partition("/unknown/")[2] == purl
    assert (entry["version"], sbom.source_of(entry)) == (line.split(",")[2], source)
