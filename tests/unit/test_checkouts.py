"""What a build sees of a git source, from the store and from the rendered Dockerfile's script."""

import json
import os
import re
import shutil
import subprocess
import tarfile
from contextlib import contextmanager
from pathlib import Path

import pytest

from imagebuild.errors import SourceError
from imagebuild.fetching.fetcher import Fetcher
from imagebuild.recipe.loading.project import Project
from tests.support import programs
from tests.support.project import component
from tests.support.sources import Repo, archive, commit_in_lfs, lfs_pointer, patch, sha256

BASE = "imagebuild.local/any:1"


@pytest.fixture(autouse=True)
def settings(project, tmp_path, monkeypatch):
    """The user's global git configuration, which starts empty."""
    monkeypatch.setenv("GIT_CONFIG_GLOBAL", project.env["GIT_CONFIG_GLOBAL"])
    monkeypatch.setenv("XDG_CONFIG_HOME", str(tmp_path / "xdg"))
    monkeypatch.setenv("PATH", programs.path())
    return Path(project.env["GIT_CONFIG_GLOBAL"])


@pytest.fixture
def inner(tmp_path):
    made = Repo(tmp_path / "inner")
    made.commit({"file": "inner\n"}, "inner-1")
    return made


@pytest.fixture
def repo(tmp_path, inner):
    made = Repo(tmp_path / "repo")
    (made.folder / "link").symlink_to("file")
    made.git("submodule", "add", inner, "libs/inner")
    made.commit({"file": "one\n", "part/file": "part\n", "other/file": "other\n"}, "v1")
    return made


def from_store(project, offline=False):
    [stack] = Project(project.folder / "recipes").load("app").stacks
    made, store = stack.components["a"], Fetcher(project.home, [], print, offline)
    locked = re.search(r": (\w{40})$", project.files().get("recipes/app.lock", b"").decode(), re.M)
    pin = locked[1] if locked else store.pin(made.source)
    store.fetch(made, pin)
    with store.unpacked(made, pin) as root:
        shutil.rmtree(copy := project.folder.with_name("seen"), ignore_errors=True)
        return Path(shutil.copytree(root, copy, symlinks=True))


def from_script(project):
    """Run the source stage of the rendered Dockerfile on this machine."""
    project.run("render", "app").expect(0)
    context, stage = project.folder / "dockerfiles/app", project.folder.with_name("stage")
    shutil.rmtree(stage, ignore_errors=True)
    (context / "components/a").mkdir(parents=True, exist_ok=True)
    shutil.copytree(context / "components/a", stage, symlinks=True)
    shutil.copy(context / "scripts/_fetch.sh", stage)
    (stage / "_apt-install.sh").write_text("exit 1\n")
    text = (context / "Dockerfile").read_text().replace("\\\n", "")
    command, home = re.search(r"RUN (.*bash (\S+)/_fetch.sh.*)", text).groups()
    if mirrored := re.search(r"git clone --mirror (\S+)", text):
        (stage / "git").symlink_to(mirrored[1])
    elif (stage / "source").is_file():
        (stage / "source").rename(stage / "archive")
    done = subprocess.run(
        ["bash", "-c", command.replace(home, str(stage))], capture_output=True, text=True
    )
    if done.returncode:
        assert done.returncode == 3, done.stderr
        raise SourceError(done.stderr)
    return stage / "source"


@pytest.fixture(params=[from_store, from_script])
def seen(request, project):
    """Give the tree of a source. With no arguments, it is the source that was last given."""

    def tree(**source):
        if source:
            project.recipe(BASE, components={"a": component(**source)})
        return request.param(project)

    return tree


def git(folder, *arguments):
    return subprocess.check_output(["git", *arguments], cwd=folder, text=True).strip()


def assert_as_committed(root):
    assert (root / "file").read_bytes() == b"one\n"
    assert (root / "libs/inner/file").read_bytes() == b"inner\n"
    assert (root / "link").is_symlink()
    assert (root / "file").stat().st_mode & 0o777 == 0o644
    assert (root / "part").stat().st_mode & 0o777 == 0o755


@contextmanager
def umask(mask):
    earlier = os.umask(mask)
    try:
        yield
    finally:
        os.umask(earlier)


class TestTheUsersSettings:
    @pytest.mark.parametrize("way", ["global", "system", "include", "count", "parameters"])
    def test_do_not_shape_the_files(self, seen, repo, tmp_path, settings, monkeypatch, way):
        (tmp_path / "attributes").write_text("* text eol=crlf filter=shout\n")
        chosen = {
            "core.symlinks": "false",
            "core.attributesFile": str(tmp_path / "attributes"),
            "filter.shout.smudge": "tr a-z A-Z",
            "submodule.libs/inner.update": "none",
        }
        file = settings if way == "global" else tmp_path / "more"
        for number, (name, value) in enumerate(chosen.items()):
            repo.git("config", "--file", file, name, value)
            monkeypatch.setenv(f"GIT_CONFIG_KEY_{number}", name)
            monkeypatch.setenv(f"GIT_CONFIG_VALUE_{number}", value)
        monkeypatch.setenv("GIT_CONFIG_COUNT", str(len(chosen) if way == "count" else 0))
        if way == "system":
            monkeypatch.setenv("GIT_CONFIG_SYSTEM", str(file))
        elif way == "include":
            settings.write_text(f"[include]\npath = {file}\n")
        elif way == "parameters":
            listed = " ".join(f"'{name}={value}'" for name, value in chosen.items())
            monkeypatch.setenv("GIT_CONFIG_PARAMETERS", listed)
        assert_as_committed(seen(git=str(repo), tag="v1"))

    def test_nor_do_attributes_templates_or_the_umask(self, seen, repo, tmp_path, monkeypatch):
        for name in ("xdg/git/attributes", "template/info/attributes"):
            (tmp_path / name).parent.mkdir(parents=True)
            (tmp_path / name).write_text("* text eol=crlf\n")
        monkeypatch.setenv("GIT_TEMPLATE_DIR", str(tmp_path / "template"))
        monkeypatch.setenv("GIT_DEFAULT_HASH", "sha256")
        with umask(0o077):
            assert_as_committed(seen(git=str(repo), tag="v1"))

    def test_nor_do_they_steer_patch(self, project, seen, repo, monkeypatch):
        project.write("recipes/a.patch", "--- a/file\n+++ /dev/null\n@@ -1 +0,0 @@\n-one\n")
        project.write("recipes/b.patch", patch("part/file", "part", "patched"))
        monkeypatch.setenv("POSIXLY_CORRECT", "1")
        root = seen(git=str(repo), tag="v1", patches=["a.patch", "b.patch"])
        assert not (root / "file").exists()
        assert (root / "part/file").read_text() == "patched\n"

    def test_a_url_rewrite_applies_to_submodules_too(self, seen, repo, web, tmp_path, settings):
        repo.git("config", "--file", ".gitmodules", "submodule.libs/inner.url", "../inner")
        repo.commit(tag="v2")
        settings.write_text(
            f'[url "{tmp_path}/"]\ninsteadOf = {web.url}/\n[protocol "file"]\nallow = always\n'
        )
        assert_as_committed(seen(git=f"{web.url}/repo", tag="v2"))
        assert web.count() == 0


class TestTags:
    def test_only_the_recipes_tag_is_there(self, seen, repo):
        repo.git("tag", "light")
        for name in ("v1", "light"):
            root = seen(git=str(repo), tag=name)
            assert git(root, "describe", "--dirty") == git(root, "describe", "--tags") == name
            assert git(root, "for-each-ref", "--format=%(refname)") == f"refs/tags/{name}"
            assert git(root / "libs/inner", "for-each-ref") == ""
        assert git(seen(git=str(repo), branch="main"), "for-each-ref") == ""

    def test_a_tag_that_has_moved_is_on_the_locked_commit(self, project, seen, repo):
        locked = repo.git("rev-parse", "HEAD")
        project.recipe(BASE, components={"a": component(git=str(repo), tag="v1")})
        project.run("lock", "app").expect(0)
        repo.commit({"file": "two\n"}, "v1")
        root = seen()
        assert (git(root, "describe"), git(root, "rev-parse", "v1^{}")) == ("v1", locked)

    def test_a_server_that_sends_all_its_history_shows_no_more(self, seen, web, tmp_path):
        repo = Repo(tmp_path / "plain")
        for tag in ("v1", "v2", "v3"):
            repo.commit({"part/file": tag}, tag)
        repo.git("clone", "--bare", ".", web.folder / "a.git")
        repo.git("-C", web.folder / "a.git", "update-server-info")
        root = seen(git=f"{web.url}/a.git", tag="v2", subdir="part")
        assert (git(root, "tag"), git(root, "rev-list", "--count", "HEAD")) == ("v2", "1")

    def test_the_store_and_the_script_make_the_same_tag(self, project, repo):
        project.recipe(BASE, components={"a": component(git=str(repo), tag="v1")})
        ours, scripts = from_store(project), from_script(project)
        assert git(ours, "rev-parse", "v1") == git(scripts, "rev-parse", "v1")


class TestLfs:
    def test_the_files_are_real_also_in_a_submodule(self, seen, repo, inner):
        programs.required("git-lfs")
        commit_in_lfs(inner, "inner.so", "inner library")
        repo.git("submodule", "update", "--remote")
        commit_in_lfs(repo, "part/a [1].so", "library")
        repo.commit({".lfsconfig": "[lfs]\nfetchexclude = *\n"}, "v2")
        root = seen(git=str(repo), tag="v2")
        assert (root / "part/a [1].so").read_text() == "library"
        assert (root / "libs/inner/inner.so").read_text() == "inner library"
        assert git(root, "describe", "--dirty") == "v2"

    def test_a_file_that_was_never_pushed_is_named_unless_it_is_not_needed(self, seen, repo):
        programs.required("git-lfs")
        commit_in_lfs(repo, "other/lost.so", "library").unlink()
        with pytest.raises(SourceError, match=r"other/lost\.so"):
            seen(git=str(repo), branch="main")
        assert (seen(git=str(repo), branch="main", subdir="part") / "part/file").exists()

    def test_a_servers_password_is_used_and_not_stored(self, project, repo, web):
        programs.required("git-lfs")
        held = commit_in_lfs(repo, "part/a.so", "library")
        repo.git("clone", "--bare", ".", web.folder / "a.git")
        repo.git("-C", web.folder / "a.git", "update-server-info")
        link = {"download": {"href": web.add("object", held.read_bytes())}}
        answer = {"objects": [{"oid": held.name, "size": held.stat().st_size, "actions": link}]}
        web.fail("POST .*/objects/batch", 200, body=json.dumps(answer).encode(), times=9)
        web.password = "me:s3cret"
        source = {"git": f"http://me:s3cret@{web.address}/a.git", "branch": "main"}
        project.recipe(BASE, components={"a": component(**source, subdir="part")})
        assert (from_store(project) / "part/a.so").read_text() == "library"
        [stored] = project.home.glob("sources/*/*")
        assert b"s3cret" not in stored.read_bytes()

    def test_without_git_lfs_the_file_is_named(self, seen, repo, tmp_path, monkeypatch):
        commit_in_lfs(repo, "a.so", "library")
        (folder := tmp_path / "bin").mkdir()
        for program in Path(shutil.which("bash")).resolve().parent.iterdir():
            if program.name not in ("git-lfs", "git"):
                (folder / program.name).symlink_to(program)
        (folder / "git").symlink_to(shutil.which("git"))
        monkeypatch.setenv("PATH", str(folder))
        with pytest.raises(SourceError, match=r"a\.so.*git-lfs"):
            seen(git=str(repo), branch="main")

    def test_a_pointer_in_a_folder_or_an_export_is_named(self, project, seen):
        files = {".gitattributes": "*.so filter=lfs\n", "lib/a.so": lfs_pointer("library")}
        project.write("recipes/src/lib/a.so", files["lib/a.so"])
        project.write("recipes/src.tgz", archive(files))
        for path in ("src", "src.tgz"):
            with pytest.raises(SourceError, match=r"lib/a\.so"):
                seen(path=path)

    def test_ordinary_files_are_left_alone(self, project, seen, repo):
        pointer = lfs_pointer("library")
        repo.commit({"example.txt": pointer})
        assert (seen(git=str(repo), branch="main") / "example.txt").read_text() == pointer
        project.write("recipes/src/notes", f"{pointer}\nThat is how a pointer looks.\n")
        assert (seen(path="src") / "notes").exists()

    def test_in_a_working_copy_git_says_what_is_a_pointer(self, project, repo):
        repo.commit({"example.txt": lfs_pointer("example")})
        project.recipe(BASE, components={"a": component(path=str(repo))})
        project.run("fetch", "app", "--no-base").expect(0)
        commit_in_lfs(repo, "part/a.so", "library")
        project.recipe(BASE, components={"a": component(path=f"{repo}/part")})
        project.run("fetch", "app", "--no-base").expect(3, "a.so", "git lfs pull")


class TestTheStore:
    def store_as_before(self, project, repo, tmp_path, name, *options, files=()):
        """Store a clone the way earlier releases did, made with settings that spoil its files."""
        clone = tmp_path / "clone"
        spoiling = ["-c", "core.autocrlf=true", "-c", "core.symlinks=false"]
        repo.git(*spoiling, "clone", *spoiling, *options, f"file://{repo}", clone)
        if "--sparse" in options:
            repo.git("-C", clone, "sparse-checkout", "set", "part")
        for path, text in dict(files).items():
            (clone / path).write_text(text)
        assert (clone / "file").read_bytes() == b"one\r\n"
        (project.home / "sources/git").mkdir(parents=True)
        with tarfile.open(project.home / "sources/git" / name, "w") as tar:
            tar.add(clone, ".")

    def locked(self, project, repo, **source):
        project.recipe(BASE, components={"a": component(git=str(repo), **source)})
        project.run("lock", "app").expect(0)
        return repo.git("rev-parse", "HEAD")

    def test_an_earlier_tree_is_checked_out_again_offline(self, project, repo, inner, tmp_path):
        (deep := Repo(tmp_path / "deep")).commit({"file": "deep\n"})
        inner.git("submodule", "add", "../deep")
        inner.commit()
        repo.git("submodule", "update", "--remote")
        commit_in_lfs(repo, "a.so", "library")
        repo.commit(tag="v2")
        commit = self.locked(project, repo, tag="v2")
        self.store_as_before(
            project, repo, tmp_path, commit, "--recurse-submodules", files={"a.so": "library"}
        )
        for upstream in (repo, inner, deep):
            shutil.rmtree(upstream.folder)
        root = from_store(project, offline=True)
        assert_as_committed(root)
        assert ((root / "a.so").read_text(), git(root, "tag")) == ("library", "v2")
        assert (root / "libs/inner/deep/file").read_bytes() == b"deep\n"
        assert git(root, "status", "--porcelain") == ""

    def test_so_is_a_part_of_a_monorepo(self, project, repo, tmp_path):
        repo.git("config", "uploadpack.allowFilter", "true")
        commit = self.locked(project, repo, tag="v1", subdir="part")
        name = f"{commit}-{sha256(b'part')[:16]}"
        self.store_as_before(project, repo, tmp_path, name, "--sparse", "--filter=blob:none")
        shutil.rmtree(repo.folder)
        assert (from_store(project, offline=True) / "part/file").read_bytes() == b"part\n"

    @pytest.mark.parametrize("lacking", ["a.so", "libs/inner"])
    def test_one_that_lacks_something_is_fetched_again(self, project, repo, tmp_path, lacking):
        programs.required("git-lfs")
        commit_in_lfs(repo, "a.so", "library")
        commit = self.locked(project, repo, branch="main")
        options = ["--recurse-submodules"] if lacking == "a.so" else []
        self.store_as_before(project, repo, tmp_path, commit, *options)
        with pytest.raises(SourceError, match="--offline"):
            from_store(project, offline=True)
        assert_as_committed(root := from_store(project))
        assert (root / "a.so").read_text() == "library"

    def test_a_damaged_checkout_is_replaced(self, project, repo):
        self.locked(project, repo, tag="v1")
        from_store(project)
        [stored] = project.home.glob("sources/*/*")
        stored.write_bytes(stored.read_bytes().replace(b"one\n", b"rot\n"))
        assert_as_committed(from_store(project))
        assert len(list(project.home.glob("sources/*/*"))) == 1
