"""What `gc` takes from imagebuild's own folder, and what a full disk there says."""

import os
from pathlib import Path
from unittest import mock

import pytest

from imagebuild import gc
from imagebuild.engine.engine import Engine
from imagebuild.errors import expected
from imagebuild.host import disk
from imagebuild.host.machine import Machine
from imagebuild.pipeline import wiring
from imagebuild.services import Services
from imagebuild.tasks import TaskLog


@pytest.fixture
def services(tmp_path, monkeypatch):
    engine = mock.create_autospec(Engine, instance=True)
    engine.kept.return_value = []
    made = Services(engine, None, None, Machine(tmp_path), print)
    monkeypatch.setattr(wiring, "services", lambda emit: made)
    return made


def test_gc_takes_every_lock_but_one_that_is_held(services, tmp_path):
    with services.host.exclusively("idle", print):
        pass
    with services.host.exclusively("held", print):
        gc(dry_run=True)
        assert len(list(tmp_path.glob("locks/*"))) == 2
        gc()
        assert [each.name for each in tmp_path.glob("locks/*")] == ["held"]


def test_gc_takes_a_state_file_for_its_age_and_not_for_its_size(services):
    old, new = map(services.host.state_file, ("old", "new"))
    old.write_text("word")
    new.write_text("word")
    os.utime(old, (0, 0))
    assert gc(max_size="1").removed == []
    gc()
    assert (old.exists(), new.exists()) == (False, True)


@pytest.mark.parametrize("place", ["scratch", "file", "logs"])
def test_a_full_disk_is_named(services, tmp_path, place):
    writing = {
        "scratch": services.host.scratch_folder(),
        "file": disk.atomically(tmp_path / "file"),
        "logs": TaskLog(services, "app").start("step"),
    }
    with pytest.raises(OSError, match="No space left") as raised, writing[place]:
        Path("/dev/full").write_text("more")
    [problem] = expected(raised.value).problems
    assert problem.where.startswith(str(tmp_path / place))
