"""A layered SIF beside the flat one of the same image, both run by the real Apptainer."""

import io
import os
import shutil
import subprocess
import tarfile
from unittest import mock

import pytest

from imagebuild.engine.engine import Engine
from imagebuild.oci import layers
from tests.support import docker, programs
from tests.support.project import Project, component

pytestmark = pytest.mark.xdist_group("layered")

BASE = r"""RUN mkdir -p /home/old /data /t && cd /t \
 && mkdir -p opaque/inner gone/inner to-file to-link closed && chmod 1750 closed \
 && touch kept deleted to-folder opaque/old opaque/again opaque/inner/old gone/inner/a \
    to-file/a to-link/a closed/kept /data/old \
 && echo 1 >same-size && touch --date=@946684800 same-size
VOLUME /data"""
# A layer as any builder may write it. Each name has its content, or its kind and its link's target.
LAYER = {
    "data/new": b"in a volume",
    ".wh.home": b"",
    "t/.wh.deleted": b"",
    "t/.wh.gone": b"",
    "t/closed": (tarfile.DIRTYPE, ""),
    "t/new\n\udcff *": b"awkward",
    "t/new-link": (tarfile.LNKTYPE, "t/new\n\udcff *"),
    "t/opaque": (tarfile.DIRTYPE, ""),
    "t/opaque/.wh..wh..opq": b"",
    "t/opaque/again": b"again",
    "t/opaque/inner": (tarfile.DIRTYPE, ""),
    "t/same-size": b"2\n",
    "t/to-file": b"a file",
    "t/to-folder": (tarfile.DIRTYPE, ""),
    "t/to-folder/a": b"a",
    "t/to-link": (tarfile.SYMTYPE, "closed"),
}
# Apptainer mounts these itself, or makes them as it starts.
SHOW = r"""
find / -mindepth 1 '(' -path /proc -o -path /sys -o -path /dev -o -path /tmp -o -path /var/tmp \
    -o -path /etc/hosts -o -path /etc/localtime -o -path /etc/resolv.conf -o -path /etc/passwd \
    -o -path /etc/group ')' -prune -o -printf '%p|%y %m %U:%G %l\0' | sort -z
find /t /data /opt /etc/imagebuild /.singularity.d -type f -print0 | sort -z |
    while IFS= read -r -d '' file; do
        printf '%s|%s %s\0' "$file" "$(stat -c %h/%Y "$file")" "$(<"$file")"
    done
"""


def with_layer(engine, image, folder):
    """Put LAYER on the image, under the same name, as a step of the recipe might have."""
    with tarfile.open(folder / "raw.tar", "w") as tar:
        for name, content in LAYER.items():
            member = tarfile.TarInfo(name)
            if isinstance(content, bytes):
                member.size = len(content)
            else:
                (member.type, member.linkname), member.mode, content = content, 0o755, b""
            tar.addfile(member, io.BytesIO(content))
    layer = layers.reproducible(folder / "raw.tar", folder / "layer.tar")
    engine.load(engine.config_of(image).with_layer(layer.digest, "test"), [layer], image)


def apptainer(*words, check=True):
    command = [programs.required("apptainer"), *map(str, words)]
    env = {**os.environ, "PATH": programs.path()}
    options = {"capture_output": True, "errors": "surrogateescape", "cwd": "/"}
    done = subprocess.run(command, env=env, **options)
    assert not (check and done.returncode), done.stderr
    return done


def export(project, name, *more):
    project.run("export", "app", "--format=sif", f"--output={name}", *more).expect(0)
    return project.folder / name


def write_recipe(project, base, text):
    project.recipe(
        base,
        env={"AWKWARD": "it's $HOME"},
        image={"cmd": ["bash", "-c", 'echo "$AWKWARD|$PWD|$(<"/opt/one/a")"'], "workdir": "/t"},
        components={"one": component(f'echo {text} >"$PREFIX/a"')},
    )


@pytest.fixture(scope="module")
def made(engine, tmp_path_factory):
    programs.required("apptainer")
    project = Project(tmp_path_factory.mktemp("layered"))
    project.env["PATH"] = programs.path()
    with docker.Bases() as bases:
        base = bases.new(BASE)
        write_recipe(project, base, "first")
        image = project.build().expect(0).recipe["image"]
        first = engine.images.get(image).id
        with_layer(Engine(print), image, project.home)
        bases.also_remove([first[7:19]])
        yield project, base, export(project, "flat.sif"), export(project, "two.sif", "--layered")


def test_its_files_deletions_and_opaque_folders_equal_the_flat_ones(made):
    assert "Squashfs/Overlay" in apptainer("sif", "list", made[3]).stdout
    flat, layered = (
        apptainer("exec", "--userns", "--no-home", sif, "bash", "-c", SHOW).stdout.split("\0")
        for sif in made[2:]
    )
    assert layered == flat
    paths = {line.partition("|")[0] for line in layered}
    assert {path for path in paths if path.startswith(("/t/opaque/", "/t/gone", "/home/"))} == {
        "/t/opaque/again",
        "/t/opaque/inner",
    }
    assert {"/t/kept", "/data/old", "/data/new", "/home"} <= paths
    assert f"/t/same-size|1/{layers.EPOCH} 2" in layered


def test_it_starts_and_is_described_as_the_flat_one(made):
    for words in (["run", "--userns"], ["inspect", "--labels", "--environment", "--runscript"]):
        flat, layered = (apptainer(*words, sif).stdout for sif in made[2:])
        assert layered == flat
    assert apptainer("run", "--userns", made[3]).stdout == "it's $HOME|/t|first\n"


def test_nothing_runs_on_the_bare_base(made, tmp_path):
    bare = shutil.copy(made[3], tmp_path)
    apptainer("sif", "del", 3, bare)
    done = apptainer("exec", "--userns", bare, "echo", "ran", check=False)
    assert (done.returncode != 0, done.stdout) == (True, "")
    assert "overlay was not mounted" in done.stderr


def test_the_next_one_reads_no_whole_image_and_gc_takes_the_base(made):
    project, base, flat, _ = made
    write_recipe(project, base, "second")
    with (
        mock.patch.object(Engine, "flattened", side_effect=AssertionError),
        mock.patch.object(Engine, "saved", side_effect=AssertionError),
    ):
        sif = export(project, "next.sif", "--layered")
    assert apptainer("run", "--userns", sif).stdout.endswith("|second\n")
    assert sif.stat().st_size < flat.stat().st_size * 1.05

    [kept] = project.home.glob("bases/*")
    os.utime(kept, (0, 0))
    removed = project.run("gc", "--older-than=3650d", "--json").expect(0).json["removed"]
    assert [(each["kind"], each["name"]) for each in removed] == [("squashfs", str(kept))]
    assert not kept.exists()
