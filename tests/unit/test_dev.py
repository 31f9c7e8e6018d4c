"""What `dev` decides without an engine."""

import os
import shutil
import tempfile
import time
from pathlib import Path
from types import SimpleNamespace
from unittest import mock

import pytest
from hypothesis import given
from hypothesis import strategies as st

from imagebuild.checks import gpus
from imagebuild.developing import scanning, scripts
from imagebuild.developing.scanning import Scan, Scanner
from imagebuild.engine.container_settings import ContainerSettings
from imagebuild.errors import SourceError
from imagebuild.host import streams
from imagebuild.host.hardware import Device, Gpu, Hardware
from imagebuild.host.job import Job
from imagebuild.host.local_path import LocalPath, describe, walk_source
from imagebuild.pin_types import Pins
from imagebuild.recipe.loading.project import Project
from imagebuild.recipe.stack import File
from imagebuild.sources import trees
from imagebuild.steps import keys
from tests.support.project import component
from tests.support.sources import patch

NOTHING = Scan({}, {})


def scanner(folder, scratch, *patches, subdir=None):
    files = [File(str(number), text.encode()) for number, text in enumerate(patches)]
    scratch = Path(tempfile.mkdtemp(dir=scratch))
    return Scanner(SimpleNamespace(patches=files, subdir=subdir), LocalPath(folder), scratch)


def contents(folder):
    return {name: describe(path) for name, path in walk_source(LocalPath(folder))}


def a_minute_later():
    return mock.patch.object(time, "time_ns", return_value=time.time_ns() + 60 * 10**9)


def stack(project):
    return Project(project.folder / "recipes").load("app").stacks[0]


EDITS = st.tuples(
    st.sampled_from(["a", "b c", "ü"]), st.sampled_from(["1", "2", "program", "link", "folder", ""])
)


@given(st.lists(EDITS, max_size=8))
def test_the_differences_are_those_of_the_contents_whatever_the_times(edits):
    with tempfile.TemporaryDirectory() as folder, tempfile.TemporaryDirectory() as scratch:
        source, earlier = Path(folder), NOTHING
        for name, kind in edits:
            before, path = contents(source), source / name
            if not (kind.isdigit() and before.get(name, "").startswith("file")):
                shutil.rmtree(path, ignore_errors=True)
                path.unlink(missing_ok=True)
            if kind == "link":
                path.symlink_to("elsewhere")
            elif kind == "folder":
                (path / "inner").mkdir(parents=True)
            elif kind:
                path.write_text(kind)
                path.chmod(0o755 if kind == "program" else 0o644)
                os.utime(path, (1, 1))
            later, after = scanner(source, scratch).scan(earlier), contents(source)
            changed = {each for each in before | after if before.get(each) != after.get(each)}
            assert scanning.differences(earlier, later) == changed
            earlier = later


def test_a_settled_file_is_read_again_only_once_it_is_written(project, tmp_path):
    file = project.write("a", "one")
    with a_minute_later():
        first = scanner(project.folder, tmp_path).scan(NOTHING)
    with mock.patch.object(scanning, "describe", side_effect=AssertionError):
        assert scanner(project.folder, tmp_path).scan(first) == first

    before = file.stat()
    while file.stat().st_ctime_ns == before.st_ctime_ns:
        file.write_text("two")
        os.utime(file, ns=(before.st_atime_ns, before.st_mtime_ns))
    again = scanner(project.folder, tmp_path)
    assert scanning.differences(first, again.scan(first)) == {"a"}
    with pytest.raises(SourceError, match="changed while it was read"):
        again.require_unchanged(first, ["a"])


@pytest.mark.parametrize("subdir", [None, "part"])
def test_patches_give_what_they_give_a_build(project, tmp_path, subdir):
    moves = (
        "diff --git a/old/x b/new/x\nsimilarity index 100%\nrename from old/x\nrename to new/x\n"
    )
    quoted = '--- "a/\\303\\274"\n+++ "b/\\303\\274"\n@@ -1 +1 @@\n-1\n+2\n'
    removes = "--- a/kept/gone\n+++ /dev/null\n@@ -1 +0,0 @@\n-1\n"
    patches = (patch("a", 1, 2), patch("a", 2, 3), patch("b c\t", 1, 2), moves, quoted, removes)
    for name in ("a", "b c", "ü", "old/x", "kept/gone", "kept/other"):
        project.write(f"{subdir or '.'}/{name}", "1\n")
    files = project.files()
    whole = shutil.copytree(project.folder, tmp_path / "whole")
    for each in patches:
        trees.apply("", each.encode(), whole / (subdir or ""))

    found = scanner(project.folder, tmp_path, *patches, subdir=subdir)
    scan = found.scan(NOTHING)
    assert scan.contents == contents(whole)
    assert {name: describe(path) for name, path in found.paths(scan.contents)} == scan.contents
    assert project.files() == files


def test_a_new_link_makes_what_it_leads_to_new(project, tmp_path):
    for name in ("v1/a.h", "v10/a.h"):
        project.write(name, "")
    (project.folder / "include").symlink_to("v1")
    (project.folder / "loop").symlink_to("loop")
    found = scanner(project.folder, tmp_path)
    assert found.behind_links(found.scan(NOTHING), ["include"]) == {"v1", "v1/a.h"}
    assert found.behind_links(found.scan(NOTHING), ["loop"]) == {"loop"}


def test_only_a_deletion_or_a_build_file_has_everything_installed_anew():
    present = dict.fromkeys(["a.c", "src/Makefile.am", "CMakeLists.txt", "Makefile~"], "file")
    names = [*present, "gone.c", "src/.a.c.swp", ".#a.c"]
    found = [name for name in names if scripts.may_uninstall([name], present)]
    assert found == ["src/Makefile.am", "CMakeLists.txt", "gone.c"]


def test_rebuild_is_in_no_key(project):
    def all_keys(**more):
        project.write("recipes/helper.sh", "")
        lib = component('cp "$FILES"/* "$PREFIX"', files=["helper.sh"], **more)
        project.recipe(components={"lib": lib}, gpu_targets=["gfx950"])
        return [each.key for each in keys.keyed_steps(stack(project), Pins("sha256:0", {}))]

    assert all_keys(rebuild='bash "$FILES/helper.sh" "$GPU_TARGETS"') == all_keys()


def test_another_build_script_drops_the_inherited_rebuild(project):
    def rebuild(**ucx):
        project.recipe(components={"ucx": {"version": "1.18.0", **ucx}})
        return stack(project).components["ucx"].spec.rebuild

    assert "make" in rebuild(prepare="true")
    assert rebuild(build="ninja") is None
    assert rebuild(build="ninja", rebuild="ninja install") == "ninja install"
    project.write("recipes/components/ucx/component.yaml", "minutes: 2")
    assert "make" in rebuild()
    project.write("recipes/components/ucx/build.sh", "ninja")
    assert rebuild() is None


@pytest.mark.parametrize(
    ("arguments", "said"),
    [
        (["lbi"], "Did you mean 'lib'?"),
        (["lib"], "Add --source lib=DIR"),
        (["lib", "--source=lib=recipes/app.yaml"], "is not a folder"),
        (["lib", "ls", "-l"], "No such option"),
    ],
)
def test_a_mistake_is_told_before_the_engine_is_asked(project, arguments, said):
    project.recipe(components={"lib": component(url="https://example.invalid/lib.tar.gz")})
    project.run("dev", "app", *arguments, DOCKER_HOST="unix:///nonexistent").expect(2, said)


def test_nics_come_with_the_hosts_network_and_beside_gpus_from_cdi():
    kfd, render, nic = (Device(path, path, 7) for path in ("/kfd", "/render", "/uverbs0"))

    def options(hardware, network=None):
        job = Job(b"", access=gpus.with_nics(hardware, ["gfx950"], privileged=False))
        settings = ContainerSettings.of(job, network, engine_has_cdi=True)
        return {each for each in settings.as_options() if each.startswith(("--dev", "--net"))}

    both = Hardware((Gpu("gfx950", render),), kfd, has_cdi=True, nic_devices=(nic,))
    with_nic = "--device=/uverbs0:/uverbs0"
    assert options(both) == {"--network=host", "--device=amd.com/gpu=all", with_nic}
    assert options(Hardware(nic_devices=(nic,)), "mine") == {"--network=mine", with_nic}
    assert options(Hardware()) == set()


@given(st.lists(st.text("ab\n", max_size=4)))
def test_output_is_passed_on_in_whole_lines(pieces):
    passed = []
    with streams.by_lines(passed.append) as output:
        for piece in pieces:
            output(piece)
    assert "".join(passed) == "".join(pieces)
    assert all(each.endswith("\n") for each in passed[:-1])
