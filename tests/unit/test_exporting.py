"""The files that `export` writes, from archives such as an engine sends."""

import gzip
import hashlib
import io
import json
import re
import subprocess
import tarfile
import tracemalloc

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from imagebuild.engine import streaming
from imagebuild.errors import SourceError
from imagebuild.exporting import oci_archive, root_filesystem, runtimes
from imagebuild.exporting.root_filesystem import Additions
from imagebuild.host import programs
from imagebuild.oci.image_config import ImageConfig

LARGE = bytes(range(256)) * 1024


def archive(*entries):
    """Each entry is a name with its content, or with a type and the target of a link."""
    file = io.BytesIO()
    with tarfile.open(fileobj=file, mode="w") as tar:
        for name, content, *target in entries:
            member = tarfile.TarInfo(name)
            member.uid, member.uname = 7, "root"
            if target:
                member.type, member.linkname = content, target[0]
            else:
                member.size = len(content)
            tar.addfile(member, io.BytesIO(content))
    return file.getvalue()


def config(**settings):
    return ImageConfig({"architecture": "amd64"}, settings)


def test_a_saved_image_of_docker_20_becomes_an_oci_layout():
    layers = {"a/layer.tar": LARGE, "b/layer.tar": b"small", "c/layer.tar": gzip.compress(b"c")}
    order = [*layers, "again/layer.tar"]
    saved = archive(
        ("again/layer.tar", tarfile.SYMTYPE, "../a/layer.tar"),
        *layers.items(),
        ("a/json", b"{}"),
        ("id.json", b'{"os": "linux"}'),
        ("manifest.json", json.dumps([{"Config": "id.json", "Layers": order}]).encode()),
    )
    file = io.BytesIO()
    oci_archive.write(streaming.members([saved]), "my app", file)

    with tarfile.open(fileobj=io.BytesIO(file.getvalue())) as tar:
        assert len(tar.getnames()) == len(set(tar.getnames()))
        files = {each.name: tar.extractfile(each).read() for each in tar if each.isreg()}

    def blob(described):
        content = files[f"blobs/{described['digest'].replace(':', '/')}"]
        assert described["digest"] == f"sha256:{hashlib.sha256(content).hexdigest()}"
        assert described["size"] == len(content)
        return content

    [entry] = json.loads(files["index.json"])["manifests"]
    manifest = json.loads(blob(entry))
    assert entry["annotations"]["org.opencontainers.image.ref.name"] == "my-app"
    assert blob(manifest["config"]) == b'{"os": "linux"}'
    assert list(map(blob, manifest["layers"])) == [*layers.values(), LARGE]
    kinds = [each["mediaType"].rpartition(".")[2] for each in manifest["layers"]]
    assert kinds == ["tar", "tar", "tar+gzip", "tar"]
    assert len(files) == 8  # Five blobs and three documents, with nothing of the old format.


@pytest.mark.parametrize("kept", [1024, 1024 + 100, 1024 + 512 + 100])
@pytest.mark.parametrize("ending", [b"", b'{"message": "no space left on device"}'])
def test_an_archive_that_stops_early_is_refused(kept, ending):
    cut = archive(("one", b"1"), ("two", LARGE))[:kept] + ending
    with pytest.raises(tarfile.ReadError):
        list(streaming.members([cut]))


def test_what_is_in_the_way_of_an_addition_is_kept_with_its_links():
    image = archive(
        (".dockerenv", b""),
        ("etc", tarfile.DIRTYPE, ""),
        ("etc/fstab", b"old"),
        ("etc/fstab.d", tarfile.LNKTYPE, "etc/fstab"),
    )
    additions = Additions({"etc/fstab": "new", "run/me": "#!/bin/sh"}, ("etc", "tmp"))
    written = b"".join(root_filesystem.with_additions(streaming.members([image]), additions))
    with tarfile.open(fileobj=io.BytesIO(written)) as tar:
        assert [(each.name, each.uid, each.uname, each.mode) for each in tar] == [
            *((name, 7, "", 0o644) for name in ("etc", "etc/fstab.orig", "etc/fstab.d")),
            *((name, 0, "", 0o755) for name in ("run", "tmp")),
            ("etc/fstab", 0, "", 0o644),
            ("run/me", 0, "", 0o755),
        ]
        contents = [tar.extractfile(name).read() for name in ("etc/fstab", "etc/fstab.d")]
    assert contents == [b"new", b"old"]


@pytest.mark.parametrize(("count", "size", "limit"), [(1500, 0, 400 << 10), (1, 64 << 20, 8 << 20)])
def test_memory_grows_neither_with_files_nor_with_their_size(count, size, limit):
    def chunks():
        member = tarfile.TarInfo("file")
        member.size = size
        for _ in range(count):
            yield member.tobuf()
            yield from [LARGE] * (size // len(LARGE))
        yield bytes(1024)

    tracemalloc.start()
    written = root_filesystem.with_additions(streaming.members(chunks()), Additions({}, ()))
    total = sum(map(len, written))
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert total == count * (512 + size) + 1024
    assert peak < limit


def as_enroot_reads(environment):
    """enroot fills in the host's variables, and strips a value's quotes before and after hooks."""
    text = re.sub(r"\$\{[A-Za-z_]\w*\}", "of the host", environment)
    variables = dict(line.split("=", 1) for line in text.split("\n") if line)
    for _ in range(2):
        variables = {k: re.sub(r"""^["'](.*)["']\s*$""", r"\1", v) for k, v in variables.items()}
    return variables


AWKWARD = st.lists(st.sampled_from([*"'\" \n\\$`#=aé", "${A}", "$(id)"])).map("".join)


@settings(max_examples=30)
@given(st.lists(AWKWARD, min_size=4, max_size=4))
def test_any_value_and_any_word_survive_under_enroot(texts):
    first, second, *words = texts
    show = ["/bin/sh", "-c", 'printf "%s\\0" "$A" "$B" "$PWD" "$@"', "-"]
    image = config(Env=[f"A={first}", f"B={second}"], Entrypoint=show, Cmd=words, WorkingDir="/usr")
    files = runtimes.for_enroot(image).files
    rc = files["etc/rc"].replace("/etc/rc.local", "/dev/null")
    env = as_enroot_reads(files["etc/environment"])
    said = subprocess.check_output(["/bin/sh", "-c", rc], env=env).decode()
    assert said.split("\0")[:-1] == [first, second, "/usr", *words]


def test_enroot_gets_plain_lines_volumes_and_a_way_past_the_entry_point(tmp_path):
    variables = ["PATH=/opt/bin:/bin", "PLAIN=it's $5", "QUOTED='a'", "a.b=c"]
    image = config(Env=variables, Entrypoint=["false"], Volumes={"/my data": {}})
    files = runtimes.for_enroot(image).files
    assert files["etc/environment"] == "PATH=/opt/bin:/bin\nPLAIN=it's $5\n"
    assert files["etc/fstab"].split()[:2] == [r"${ENROOT_ROOTFS}/my\040data", r"/my\040data"]
    assert runtimes.lost_variables(image) == ["a.b"]

    (tmp_path / "rc.local").write_text('exec "$@"')  # As pyxis does.
    rc = files["etc/rc"].replace("/etc/rc.local", str(tmp_path / "rc.local"))
    command = ["/bin/sh", "-c", rc, "rc", "sh", "-c", "echo $PATH $QUOTED"]
    said = subprocess.check_output(command, env={"PATH": "/of/profile", "QUOTED": "given"})
    assert said == b"/opt/bin:/bin:/of/profile given\n"


def test_a_program_that_fails_early_is_reported_with_its_words():
    with pytest.raises(SourceError, match="sh failed with exit status 3") as raised:
        programs.run(["sh", "-c", "echo no space; exit 3"], print, [LARGE] * 8)
    assert raised.value.problems[0].details == ["no space"]


class TestBeforeAnyBuild:
    """No engine answers, so an attempt to build would exit 6."""

    @pytest.fixture
    def export(self, project):
        project.recipe(checks=[{"name": "on a GPU", "tier": "gpu", "run": "true"}])
        env = {"PATH": str(project.folder / "bin"), "DOCKER_HOST": f"unix://{project.home}/none"}
        return lambda *words: project.run("export", "app", "--output=out/app", *words, **env)

    @pytest.mark.parametrize(("kind", "program"), [("sif", "apptainer"), ("sqsh", "mksquashfs")])
    def test_a_missing_program_is_named(self, export, kind, program):
        export("--format", kind).expect(2, f"needs the program {program}", "--format oci")

    def test_an_old_mksquashfs_is_refused(self, export, project):
        old = "#!/bin/sh\necho 'mksquashfs version 4.4-git.1 (2020/02/17)'"
        project.write("bin/mksquashfs", old).chmod(0o755)
        export("--format=sqsh").expect(2, "mksquashfs 4.4 is too old")

    def test_an_output_that_cannot_be_written_is_refused(self, export):
        export("--format=oci", "--output=recipes").expect(2, "recipes is not a file")
        export("--format=oci", "--output=recipes/app.yaml/x").expect(3, "app.yaml/x")

    def test_a_check_that_cannot_run_here_needs_allow_skip(self, export, project):
        result = export("--format=oci", "--json").expect(5, "--allow-skip gpu", "--digest")
        assert result.json["output"] is None
        assert not (project.folder / "out").exists()
