"""What imagebuild has started on this machine ends with it."""

import subprocess
import sys

from tests.support.docker import wait_for

LAUNCH = """
import os, pathlib, sys
from imagebuild.host import launcher
launcher.run(pathlib.Path(sys.argv[1]), 600, lambda text: os.write(1, text.encode()))
"""


def test_a_launcher_is_told_to_cancel_its_job_after_sigkill(tmp_path):
    script, cancelled = tmp_path / "job.sh", tmp_path / "cancelled"
    script.write_text(f"trap 'touch {cancelled}; exit' TERM\necho begun\nsleep 60 & wait\n")
    command = [sys.executable, "-c", LAUNCH, script]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as process:
        assert process.stdout.readline() == b"begun\n"
        process.kill()
    wait_for(cancelled.exists, 20)
