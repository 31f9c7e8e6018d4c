import gzip
import hashlib
import io
import json
import os
import struct
import subprocess
import sys
import tarfile
import tracemalloc

import pytest

from imagebuild.oci import layers
from imagebuild.oci.image_config import ImageConfig
from imagebuild.oci.layers import EPOCH

CAPABILITY = {"SCHILY.xattr.security.capability": "\1\0\0\2\udcff\0"}


def member(name, content=b"", **fields):
    header = tarfile.TarInfo(name)
    header.size = len(content)
    for field, value in fields.items():
        setattr(header, field, value)
    return header, content


@pytest.fixture
def rewrite(tmp_path):
    def rewritten(*members, pack=bytes, **options):
        source = io.BytesIO()
        with tarfile.open(fileobj=source, mode="w") as tar:
            for header, content in members:
                tar.addfile(header, io.BytesIO(content))
        (tmp_path / "source").write_bytes(pack(source.getvalue()))
        return layers.reproducible(tmp_path / "source", tmp_path / "layer", **options)

    return rewritten


def read(layer):
    with tarfile.open(layer.path) as tar:
        return {e.name: (e, tar.extractfile(e).read() if e.isreg() else None) for e in tar}


def test_the_digest_is_that_of_the_file_and_ignores_times_names_and_compression(rewrite):
    plain = rewrite(member("opt/a", b"one"))
    assert plain.digest == f"sha256:{hashlib.sha256(plain.path.read_bytes()).hexdigest()}"
    other = member("./opt/a", b"one", mtime=5.5, uname="me", gname="us", pax_headers={"atime": "7"})
    assert rewrite(other, pack=gzip.compress).digest == plain.digest


@pytest.mark.parametrize(
    "change",
    [{"content": b"x"}, {"mode": 0o4644}, {"uid": 1}, {"gid": 1}, {"pax_headers": CAPABILITY}],
)
def test_the_digest_changes_with_what_a_container_can_see(rewrite, change):
    assert rewrite(member("a", **change)).digest != rewrite(member("a")).digest


def test_links_owners_attributes_and_odd_names_are_kept(rewrite):
    odd = "new\nline \udcff " + "long" * 100
    found = read(
        rewrite(
            member(odd, b"x" * 513, mode=0o6755, uid=3_000_000, gid=8, pax_headers=CAPABILITY),
            member("hard", type=tarfile.LNKTYPE, linkname=odd),
            member("soft", type=tarfile.SYMTYPE, linkname="./a/../" + odd),
            member("tmp", type=tarfile.DIRTYPE, mode=0o1777),
        )
    )
    assert list(found) == [odd, "hard", "soft", "tmp"]
    file, content = found[odd]
    assert (content, file.mode, file.uid, file.gid) == (b"x" * 513, 0o6755, 3_000_000, 8)
    assert CAPABILITY.items() <= file.pax_headers.items()
    assert (found["hard"][0].linkname, found["soft"][0].linkname) == (odd, "./a/../" + odd)
    assert (found["tmp"][0].isdir(), found["tmp"][0].mode) == (True, 0o1777)
    assert {header.mtime for header, _ in found.values()} == {EPOCH}


def test_renaming_leaves_members_out_and_reaches_hard_links(rewrite):
    layer = rewrite(
        member("top", type=tarfile.DIRTYPE),
        member("top/a", b"one"),
        member("top/b", type=tarfile.LNKTYPE, linkname="top/a"),
        rename=lambda name: name.partition("/")[2] or None,
    )
    found = read(layer)
    assert (list(found), found["b"][0].linkname) == (["a", "b"], "a")


@pytest.mark.parametrize(
    ("flags", "recorded", "source", "expected"),
    [
        pytest.param(0, 77, "lib/a.py", EPOCH, id="valid"),
        pytest.param(0, 76, "lib/a.py", 0, id="stale"),
        pytest.param(0, EPOCH, "lib/a.py", 0, id="stale, from an earlier layer"),
        pytest.param(0, 76, "lib/b.py", 76, id="its source is in another layer"),
        pytest.param(3, 77, "lib/a.py", 77, id="checked by hash"),
    ],
)
def test_the_time_in_bytecode_follows_its_source(rewrite, flags, recorded, source, expected):
    name = "lib/__pycache__/a.cpython-312.opt-1.pyc"
    bytecode = member(name, b"mgic" + struct.pack("<II", flags, recorded) + b"rest")
    _, content = read(rewrite(bytecode, member(source, mtime=77)))[name]
    assert content == b"mgic" + struct.pack("<II", flags, expected) + b"rest"


def test_python_accepts_the_bytecode_of_a_layer(tmp_path):
    def imported(folder):
        command = [sys.executable, "-ESv", "-c", "import mine"]
        return subprocess.run(command, cwd=folder, capture_output=True, text=True).stderr

    built = tmp_path / "built"
    built.mkdir()
    (built / "mine.py").write_text("value = 1\n")
    imported(built)
    with tarfile.open(tmp_path / "source", "w") as tar:
        tar.add(built, "lib")
    with tarfile.open(layers.reproducible(tmp_path / "source", tmp_path / "layer").path) as tar:
        tar.extractall(tmp_path, filter="tar")
    assert f"matches {tmp_path}/lib/mine.py" in imported(tmp_path / "lib")


def test_a_layer_is_compressed_once_and_without_a_date(rewrite):
    plain = rewrite(member("a", b"one"))
    packed = layers.compressed(plain)
    content = packed.path.read_bytes()
    assert (gzip.decompress(content), packed.digest) == (plain.path.read_bytes(), plain.digest)
    assert content[3:8] == bytes(5)  # No file name, and no time.
    assert layers.compressed(packed) == packed


def test_memory_does_not_grow_with_a_layer(tmp_path):
    header = tarfile.TarInfo("large")
    header.size = 32 << 20
    (tmp_path / "source").write_bytes(header.tobuf())
    os.truncate(tmp_path / "source", header.size + 2048)
    tracemalloc.start()
    try:
        layer = layers.reproducible(tmp_path / "source", tmp_path / "layer")
        _, peak = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert layer.path.stat().st_size > header.size > 8 * peak


def test_a_configuration_renders_alike_whatever_the_order_of_its_labels():
    config = ImageConfig({"os": "linux"}, {"Env": ["A=b=c"]}).with_layer("sha256:1", "COPY")
    rendered = config.with_labels({"a": "1"}).with_labels({"b": "2"}).render()
    assert rendered == config.with_labels({"b": "2", "a": "1"}).render()
    assert json.loads(rendered)["rootfs"]["diff_ids"] == ["sha256:1"]
    assert config.environment == {"A": "b=c"}
