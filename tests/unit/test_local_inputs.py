"""What is built is what was hashed: folders, archives, and the context of a `dockerfile:`."""

import gzip
import io
import tarfile
import zipfile

import pytest

from imagebuild.errors import RecipeError, SourceError
from imagebuild.fetching.fetcher import Fetcher
from imagebuild.host.local_path import LocalPath, digest
from imagebuild.recipe.loading.project import Project
from imagebuild.sources.kinds.path import LocalSource
from tests.support.project import component
from tests.support.sources import archive, sha256

BASE = "imagebuild.local/any:1"


@pytest.fixture
def store(project):
    return Fetcher(project.home, [project.folder], print)


def stack_of(project):
    return Project(project.folder / "recipes").load("app").stacks[0]


def relink(link, target):
    link.unlink(missing_ok=True)
    link.symlink_to(target)


class TestLinks:
    def test_each_spelling_of_a_target_has_its_own_digest(self, tmp_path):
        digests = {}
        for target in ("f", "f/", "./f", "f/."):
            relink(tmp_path / "link", target)
            digests[target] = digest(LocalPath(tmp_path))
        assert len(set(digests.values())) == 4
        assert digests["f"] == sha256(b"link\0link f\0")

    def test_a_respelled_target_is_drift(self, project):
        link = project.write("recipes/src/f/file", "").parent.with_name("link")
        relink(link, "f/")
        project.recipe(BASE, components={"a": component(path="src")})
        project.run("render", "app").expect(0)
        project.run("render", "app", "--check").expect(0)
        relink(link, "f")
        project.run("render", "app", "--check").expect(1)


@pytest.mark.parametrize(("path", "file"), [("src", "src/file"), ("a.tgz", "a.tgz")])
def test_a_source_that_changes_after_it_was_hashed_is_refused(project, store, path, file):
    project.write(f"recipes/{file}", archive({"file": "one"}))
    project.recipe(BASE, components={"a": component(path=path)})
    made = stack_of(project).components["a"]
    pin = store.pin(made.source)
    project.write(f"recipes/{file}", archive({"file": "two"}))
    with pytest.raises(SourceError, match="changed while it was read"), store.unpacked(made, pin):
        pass


def test_an_archive_that_changes_in_the_store_is_not_built(project, store):
    project.write("a.tgz", archive({"file": "one"}))
    project.recipe(BASE, components={"a": component(file="a.tgz")})
    made = stack_of(project).components["a"]
    store.fetch(made, pin := store.pin(made.source))
    (project.home / "sources/sha256" / pin).write_bytes(archive({"file": "two"}))
    with store.unpacked(made, pin) as root:
        assert (root / "file").read_text() == "one"


class TestADockerfilesFolder:
    FILES = ("a.log", "A.LOG", "main", "out/keep", "out/junk", "src/b.log", "src/cache/c")

    @pytest.fixture
    def folder(self, project):
        project.write("app/Own", "ARG STACK\nFROM ${STACK}\n")
        for name in self.FILES:
            project.write(f"app/{name}", name)
        project.recipe(BASE, dockerfile="../app/Own")
        return stack_of(project).dockerfile.folder

    def left_out(self, store, folder):
        with store.snapshot(folder, store.pin(folder)) as root:
            return {name for name in self.FILES if not (root / name).exists()}

    @pytest.mark.parametrize(
        ("lines", "names"),
        [
            ("*.log", {"a.log"}),
            ("**/*.log", {"a.log", "src/b.log"}),
            ("**/cache", {"src/cache/c"}),
            ("\ufeff/out/ \r\n# main\r\n.\r\n", {"out/keep", "out/junk"}),
            ("out\n!out/keep", {"out/junk"}),
            ("out\n!**/keep", {"out/junk"}),
            ("!out/keep\nout", {"out/keep", "out/junk"}),
            ("*\n!src\nsrc/c?che\n![a-m]*", {"A.LOG", "out/keep", "out/junk", "src/cache/c"}),
            ("[^a].*\n./src/../m\\ain", {"A.LOG", "main"}),
        ],
    )
    def test_follows_dockers_ignore_rules(self, project, store, folder, lines, names):
        project.write("app/.dockerignore", lines.encode())
        assert self.left_out(store, folder) == names
        pin = store.pin(folder)
        for name in names:
            project.write(f"app/{name}", "changed")
        assert store.pin(folder) == pin

    def test_the_dockerfiles_own_ignore_file_comes_first(self, project, store, folder):
        project.write("app/.dockerignore", "main")
        project.write("app/Own.dockerignore", "a.log")
        assert self.left_out(store, folder) == {"a.log"}

    def test_a_malformed_pattern_is_named(self, project, store, folder):
        project.write("app/.dockerignore", "main\n[z")
        with pytest.raises(RecipeError, match=r"\.dockerignore:2"):
            store.pin(folder)

    def test_a_path_source_ignores_nothing(self, project, store, folder):
        assert store.pin(folder) == store.pin(LocalSource(folder.path))
        project.write("app/.dockerignore", "*")
        assert self.left_out(store, LocalSource(folder.path)) == set()

    def test_a_snapshot_holds_what_was_hashed_or_is_refused(self, project, store, folder):
        pin = store.pin(folder)
        with store.snapshot(folder, pin) as root:
            project.write("app/main", "saved meanwhile")
            assert (root / "main").read_text() == "main"
        assert not root.exists()
        with pytest.raises(SourceError, match="changed while"), store.snapshot(folder, pin):
            pass


def zip_with(offset=None, value=None):
    """Make a zip of one file, with one byte changed in that file's directory entry."""
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as zipped:
        zipped.writestr("top/file", "content")
    content = bytearray(buffer.getvalue())
    if offset:
        content[content.index(b"PK\x01\x02") + offset] = value
    return bytes(content)


TAR = archive({"one": "1", "two": "2"}, mode="w")
SECOND_HEADER = 2 * tarfile.BLOCKSIZE
BAD_HEADER = TAR[:SECOND_HEADER] + b"X" + TAR[SECOND_HEADER + 1 :]
UNREADABLE = {
    "Bad CRC-32": zip_with().replace(b"content", b"CONTENT"),
    "top/file is encrypted": zip_with(8, 1),
    "compression method 9": zip_with(10, 9),
    "Invalid data stream": zip_with(10, zipfile.ZIP_BZIP2),
    "bad checksum": gzip.compress(BAD_HEADER),
    "cut short": TAR[:SECOND_HEADER],
    "truncated header": TAR[: SECOND_HEADER + 100],
    "CRC check failed": gzip.compress(TAR)[:-8] + bytes(8),
    "packed with zstd": b"\x28\xb5\x2f\xfd" + bytes(range(40)),
}


@pytest.mark.parametrize("cause", UNREADABLE)
def test_an_unreadable_archive_is_explained_and_not_stored(project, store, web, cause):
    content = UNREADABLE[cause]
    url = web.add("a", content)
    for stated in ({}, {"sha256": sha256(content)}):
        project.recipe(BASE, components={"a": component(url=url, **stated)})
        project.run("fetch", "app", "--no-base").expect(3, cause)
    assert not list(project.home.glob("sources/*/*"))

    project.recipe(BASE, components={"a": component(path=str(web.folder / "a"))})
    made = stack_of(project).components["a"]
    with pytest.raises(SourceError, match=cause), store.unpacked(made, sha256(content)):
        pass


def test_a_name_that_no_file_can_have_is_explained(project, store):
    content = archive({"x" * 300: ""})
    project.write("recipes/a.tgz", content)
    project.recipe(BASE, components={"a": component(path="a.tgz")})
    made = stack_of(project).components["a"]
    with pytest.raises(SourceError, match="too long"), store.unpacked(made, sha256(content)):
        pass
