"""Locks on a project's folders, and the encoding of a user's file."""

import threading

import pytest

from imagebuild.host import disk
from imagebuild.report.measurements import log_lines


@pytest.fixture
def home(monkeypatch, tmp_path):
    monkeypatch.setenv("IMAGEBUILD_HOME", str(tmp_path / "home"))
    return tmp_path / "home"


def test_the_lock_file_is_in_the_home_and_not_beside_the_recipe(home, tmp_path):
    with disk.exclusively(tmp_path / "recipes" / "app.yaml"):
        assert len(list((home / "locks").iterdir())) == 1
        assert list((tmp_path / "recipes").iterdir()) == []


def test_files_of_one_folder_share_a_lock_even_through_a_link(home, tmp_path):
    (tmp_path / "link").symlink_to("recipes")
    entered = threading.Event()

    def enter():
        with disk.exclusively(tmp_path / "link" / "app.lock"):
            entered.set()

    with disk.exclusively(tmp_path / "recipes" / "app.yaml"):
        threading.Thread(target=enter, daemon=True).start()
        assert not entered.wait(0.7)
    assert entered.wait(30)


def test_a_home_that_cannot_hold_locks_does_not_stop_an_edit(home, tmp_path):
    home.write_text("not a folder")
    with disk.exclusively(tmp_path / "app.yaml"):
        disk.write(tmp_path / "app.yaml", b"edited")
    assert (tmp_path / "app.yaml").read_bytes() == b"edited"


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16-le", "utf-16-be", "utf-32-le", "utf-32-be"])
@pytest.mark.parametrize("mark", ["", "\ufeff"])
def test_a_log_is_read_in_its_encoding(tmp_path, encoding, mark):
    (tmp_path / "log").write_bytes(f"{mark}# nThread 1\n".encode(encoding))
    assert list(log_lines(tmp_path / "log")) == ["# nThread 1\n"]


def test_a_log_that_starts_with_zero_bytes_is_utf_8(tmp_path):
    (tmp_path / "log").write_bytes(bytes(7) + b"\n# nThread 1\n")
    assert list(log_lines(tmp_path / "log"))[-1] == "# nThread 1\n"
