"""An archive gives back what was put in, or says that it is damaged."""

import io
import tarfile
from contextlib import suppress

import pytest
import requests
from hypothesis import given, settings
from hypothesis import strategies as st

from imagebuild.errors import RegistryError, SourceError, UsageError
from imagebuild.oci import notes
from imagebuild.oci.archive import Archive, ArchiveWriter, Contents
from imagebuild.oci.layout import LayoutWriter
from imagebuild.oci.reference import Reference
from imagebuild.oci.registry import OCI_MANIFEST, Manifest, RemoteImage
from imagebuild.oci.responses import digest_of
from imagebuild.release.attachments import Attachments
from imagebuild.release.records import Record

HERE = Reference.parse("example.invalid/app")
CONFIG, LAYER = b"{}", bytes(range(256)) * 4
IMAGE = Manifest(b'{"schemaVersion": 2}', OCI_MANIFEST)
WHOLE = (IMAGE, LAYER, "a failure")


def written(layer=LAYER, records=(), **contents):
    file = io.BytesIO()
    writer = ArchiveWriter(file, Contents(image=IMAGE.digest, **contents), lambda event: None)
    writer.upload_blob(HERE.at(digest_of(CONFIG)), CONFIG)
    writer.upload_blob(HERE.at(digest_of(LAYER)), layer)
    writer.put_manifest(IMAGE, HERE.at(IMAGE.digest))
    notes.write(writer, HERE.tagged("note"), "a failure")
    for record in records:
        Attachments(writer, HERE.at(IMAGE.digest)).add_record(record)
    writer.finish(
        "app", RemoteImage(IMAGE.digest, digest_of(CONFIG), {}, ((digest_of(LAYER), len(LAYER)),))
    )
    return file.getvalue()


@pytest.fixture(scope="module")
def opened(tmp_path_factory):
    """Return what an archive with this content gives, once it is verified."""
    path = tmp_path_factory.mktemp("archive") / "app.tar"

    def read(content):
        path.write_bytes(content)
        archive = Archive(path)
        archive.verify(lambda line: None)
        layer = b"".join(archive.stream_blob(HERE.at(digest_of(LAYER)), len(LAYER)))
        image = archive.manifest(HERE.at(archive.contents.image))
        return image, layer, notes.read(archive, HERE.tagged("note")).text

    return read


def repacked(without=None):
    """Return the archive as `tar -cf FILE .` would write it again."""
    file = io.BytesIO()
    with tarfile.open(fileobj=io.BytesIO(written())) as old, tarfile.open(None, "w", file) as new:
        for member in reversed(old.getmembers()):
            if member.name != without:
                new.addfile(member.replace(name=f"./{member.name}"), old.extractfile(member))
    return file.getvalue()


def test_it_gives_back_what_was_put_in_however_it_is_packed(opened):
    assert opened(written()) == opened(repacked()) == WHOLE


def test_it_holds_the_records_of_many_runs(tmp_path):
    records = [Record(kind="end", run=f"run{n}", digest=IMAGE.digest, at="") for n in range(70)]
    (tmp_path / "app.tar").write_bytes(written(records=records))
    found = Attachments(Archive(tmp_path / "app.tar"), HERE.at(IMAGE.digest)).read_records()
    assert list(found) == records


@settings(max_examples=300)
@given(st.integers(0, len(written()) - 1), st.integers(0, 7))
def test_a_changed_bit_is_noticed_unless_it_changes_nothing(opened, place, bit):
    content = bytearray(written())
    content[place] ^= 1 << bit
    with suppress(SourceError, UsageError):
        assert opened(content) == WHOLE


def test_it_is_refused_wherever_it_is_cut(opened):
    content = written()
    for length in (*range(0, len(content), 256), len(content) - 1):
        with pytest.raises(SourceError, match="damaged or incomplete"):
            opened(content[:length])


def test_every_blob_is_missed(opened):
    with tarfile.open(fileobj=io.BytesIO(written())) as tar:
        names = [name for name in tar.getnames() if name.startswith("blobs/sha256/")]
    assert len(names) == 7
    for name in names:
        with pytest.raises(SourceError, match="damaged or incomplete"):
            opened(repacked(without=name))


def test_an_archive_of_another_kind_or_a_later_format_is_named_as_such(opened):
    file = io.BytesIO()
    LayoutWriter(file).finish("app", IMAGE, digest_of(CONFIG), [])
    with pytest.raises(UsageError, match="holds no records"):
        opened(file.getvalue())
    with pytest.raises(SourceError, match="later version"):
        opened(written(format=2))


def test_a_download_that_breaks_is_tried_again_and_leaves_no_trace(monkeypatch):
    monkeypatch.setenv("IMAGEBUILD_RETRY_WAIT", "0")
    faults = [requests.ConnectionError("lost")]

    def download():
        if faults:
            yield b"x" * 50_000
            raise faults.pop()
        yield LAYER

    assert written(download) == written()
    with pytest.raises(RegistryError, match="wrong content"):
        written(b"something else")
