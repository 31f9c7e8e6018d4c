"""One image, exported in each format, and read by the programs that each is for."""

import json
import os
import re
import subprocess
import tarfile
from dataclasses import asdict

import pytest

import imagebuild
from tests.support import docker, programs
from tests.support.project import Project
from tests.support.python_api import inside

pytestmark = pytest.mark.xdist_group("exporting")

AWKWARD = "'it\"s' \\ $HOME ${HOME} `id` # not a comment'"
SAID = f"nobody's|{AWKWARD}|a b|/my work|"
BASE = 'RUN mkdir /old && touch /old/gone /old/kept && echo old >/etc/fstab\nCMD ["of the base"]'
INSTALL = r"""
rm /old/gone
install -o 7 -g 8 -m 4711 /usr/bin/true /old/setuid
ln /old/setuid /old/link
touch $'/old/not-utf8-\xff' "/old/$(printf %0200d 1)"
"""
IMAGE = {
    "entrypoint": ["bash", "-c", 'printf "%s|" "$1" "$AWKWARD" "$PLAIN" "$PWD"', "-"],
    "cmd": ["nobody's"],
    "workdir": "/my work",
    "user": "nobody",
}


@pytest.fixture(scope="module")
def project(engine, tmp_path_factory):
    project = Project(tmp_path_factory.mktemp("exporting"))
    project.env["PATH"] = programs.path()
    with docker.Bases() as bases:
        project.recipe(
            bases.new(BASE),
            env={"AWKWARD": AWKWARD, "PLAIN": "a b"},
            image=IMAGE,
            components={"files": {"kind": "system", "install": INSTALL}},
            checks=[{"name": "works", "run": "touch here && id -un && pwd", "expect": "nobody"}],
        )
        yield project


def export(project, kind, *more):
    return project.run("export", "app", f"--format={kind}", f"--output=app.{kind}", "--json", *more)


def output_of(program, *arguments, **options):
    env = {**os.environ, "PATH": programs.path(), "LC_ALL": "C"}
    command = [programs.required(program), *map(str, arguments)]
    return subprocess.check_output(command, env=env, errors="surrogateescape", **options)


def test_a_squashfs_has_the_images_files_and_starts_as_the_image_does(project, tmp_path):
    programs.required("mksquashfs")
    result = export(project, "sqsh").expect(0)
    file = project.folder / "app.sqsh"
    assert result.json["output"] == result.recipe["output"] == str(file)
    assert result.check("works")["detail"] == "/my work"

    listed = output_of("unsquashfs", "-lln", "-d", "", file)
    rows = re.findall(r"(?m)^(\S+) (\S+) +\d+ \S+ \S+ ?(.*)$", listed)
    found = {path or "/": (mode, owner) for mode, owner, path in rows}
    assert found["/"] == ("drwxr-xr-x", "0/0")
    assert found["/my work"] == ("drwxr-xr-x", "65534/65534")
    assert found["/old/link"] == found["/old/setuid"] == ("-rws--x--x", "7/8")
    names = {path.removeprefix("/old/") for path in found if path.startswith("/old/")}
    assert names == {"kept", "link", "setuid", "not-utf8-\udcff", f"{1:0200}"}

    root = tmp_path / "root"
    output_of("unsquashfs", "-d", root, file)
    assert (root / "old/link").samefile(root / "old/setuid")
    assert (root / "etc/fstab.orig").read_text() == "old\n"
    env = dict(line.split("=", 1) for line in (root / "etc/environment").read_text().splitlines())
    as_enroot = ["unshare", "--map-root-user", f"--root={root}", "/bin/sh", "/etc/rc"]
    os.chown(root / "my work", os.getuid(), os.getgid())
    assert subprocess.check_output(as_enroot, env=env, text=True) == SAID


def test_apptainer_runs_a_sif(project):
    programs.required("apptainer")
    with inside(project):
        result = imagebuild.export("app", format="sif", output="app.sif")
    assert asdict(result)["output"] == str(project.folder / "app.sif")
    assert output_of("apptainer", "run", "--userns", result.output) == SAID
    given = output_of("apptainer", "run", "--userns", "--env=PLAIN=given", result.output, "$x")
    assert given == f"$x|{AWKWARD}|given|/my work|"
    assert "image.title: app" in output_of("apptainer", "inspect", result.output)


def test_a_published_image_is_exported_unchanged(project, engine, repository):
    pushed = project.build("--candidate", f"--repository={repository}").expect(0).recipe
    result = export(project, "oci", f"--repository={repository}").expect(0)
    assert (result.recipe["digest"], result.recipe["steps"]) == (pushed["digest"], [])

    with tarfile.open(project.folder / "app.oci") as tar:
        [image] = json.load(tar.extractfile("manifest.json"))
    published = repository.get(f"manifests/{pushed['digest']}").json()
    assert image["Config"] == f"blobs/{published['config']['digest'].replace(':', '/')}"
    [loaded] = engine.images.load((project.folder / "app.oci").read_bytes())
    engine.api.remove_image("localhost/imagebuild:app")
    assert loaded.id == published["config"]["digest"]

    # The recipe now has a check that the published image has not passed.
    more = "--set=checks=[{name: new, run: 'true'}]"
    digest = f"--digest={pushed['digest']}"
    refused = export(project, "oci", f"--repository={repository}", digest, more)
    refused.expect(5, "new (cpu): not run on this digest")


def test_an_image_that_fails_a_check_is_not_written(project):
    project.write("app.oci", "earlier")
    before = project.files()
    failed = export(project, "oci", "--set=checks=[{name: bad, run: 'false'}]", "--allow-skip=gpu")
    assert failed.expect(5, "check 'bad' failed").json["output"] is None
    assert project.files() == before
