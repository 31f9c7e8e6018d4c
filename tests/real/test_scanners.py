"""The SBOM against the real syft and grype."""

import json
import sqlite3
import subprocess
from contextlib import closing

import pytest
from packageurl import PackageURL

from demo import debian
from tests.support import docker, programs

pytestmark = pytest.mark.xdist_group("real")

SPEC = [
    "Name: tool",
    "Epoch: 2",
    "Version: 1.4",
    "Release: 3.el9",
    "Summary: A tool",
    "License: MIT",
    "%description",
    "%files",
    "%package -n libtool-x",
    "Summary: Its library",
    "Epoch: 1",
    "%description -n libtool-x",
    "%files -n libtool-x",
]
# Debian's rpm makes and installs two packages of one source. Without dpkg, they are all there is.
WITH_RPM = (
    "RUN apt-get update && apt-get install --yes --no-install-recommends rpm"
    " && mkdir -p /etc/rpm && echo '%_dbpath /var/lib/rpm' >/etc/rpm/macros.path"
    f" && printf '%s\\n' {' '.join(map(repr, SPEC))} >/tmp/tool.spec"
    " && rpmbuild -bb /tmp/tool.spec && rpm --install --nodeps /root/rpmbuild/RPMS/*/*.rpm"
    " && rm -r /usr/bin/dpkg-query /var/lib/dpkg /root/rpmbuild"
)
ADVISORY = """
INSERT INTO providers (id) VALUES ('debian');
INSERT INTO blobs VALUES (1, '{"id": "TEST-1"}');
INSERT INTO blobs VALUES (2, '{"ranges": [{"version": {"type": "dpkg"}}]}');
INSERT INTO vulnerability_handles (id, name, status, provider_id, blob_id)
    VALUES (1, 'TEST-1', 'active', 'debian', 1);
INSERT INTO operating_systems (id, name, release_id, major_version, minor_version, channel)
    VALUES (1, 'debian', 'debian', '13', '', '');
INSERT INTO packages VALUES (1, 'deb', 'glibc');
INSERT INTO affected_package_handles VALUES (1, 1, 1, 1, 2);
"""


def scanner(project, name, *arguments):
    """Return the program's output. It asks no server for anything."""
    quiet = {
        f"{name.upper()}_CHECK_FOR_APP_UPDATE": "false",
        "GRYPE_DB_AUTO_UPDATE": "false",
        "GRYPE_DB_VALIDATE_AGE": "false",
        "GRYPE_DB_VALIDATE_BY_HASH_ON_START": "false",
        "GRYPE_DB_CACHE_DIR": "advisories",
    }
    command = [programs.required(name), *arguments]
    env = project.environment(**quiet)
    return subprocess.check_output(command, cwd=project.folder, env=env, text=True)


def published(project, base, repository):
    project.recipe(base, publish={"repository": str(repository)})
    image = project.build("--push").expect(0).recipe["image"]
    project.write("sbom.json", project.run("sbom", f"{repository}:app").expect(0).out)
    return image


def packages(document, kind):
    """Return each package's version, and all of its URL but the distribution's release."""
    found = {}
    for each in json.loads(document)["components"]:
        if each.get("purl", "").startswith(f"pkg:{kind}/"):
            url = PackageURL.from_string(each["purl"])
            del url.qualifiers["distro"]
            found[each["name"]] = (each["version"], url)
    return found


@pytest.mark.parametrize(
    ("kind", "instructions"), [("deb", ""), ("rpm", WITH_RPM)], ids=["deb", "rpm"]
)
def test_syft_finds_the_same_packages_and_sources(project, bases, repository, kind, instructions):
    image = published(project, bases.new(instructions, debian.IMAGE), repository)
    with (project.folder / "image.tar").open("wb") as saved:
        saved.writelines(docker.client().api.get_image(image))
    theirs = scanner(project, "syft", "docker-archive:image.tar", "--output=cyclonedx-json")
    ours = packages(project.read("sbom.json"), kind)
    assert ours == packages(theirs, kind)
    name, source = {"deb": ("libc6", "glibc"), "rpm": ("libtool-x", "tool-1.4-3.el9.src.rpm")}[kind]
    assert ours[name][1].qualifiers["upstream"] == source


def test_grype_applies_an_advisory_to_the_packages_of_its_source(project, bases, repository):
    published(project, bases.new(parent=debian.IMAGE), repository)
    with closing(sqlite3.connect(project.folder / "empty.db")) as database:
        database.executescript(
            "CREATE TABLE db_metadata (build_timestamp datetime, model, revision, addition);"
            "INSERT INTO db_metadata VALUES ('2027-01-01 00:00:00+00:00', 6, 1, 4);"
        )
    scanner(project, "grype", "db", "import", "empty.db")  # This adds its other tables.
    with closing(sqlite3.connect(project.folder / "advisories/6/vulnerability.db")) as database:
        database.executescript(ADVISORY)
    matches = json.loads(scanner(project, "grype", "sbom:sbom.json", "--output=json"))["matches"]
    assert "libc6" in {each["artifact"]["name"] for each in matches}
