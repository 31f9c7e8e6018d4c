"""A large entry of `files` reaches the scripts that read it, and no log."""

import random
import subprocess
from pathlib import Path

from tests.support.project import component


def test_a_large_file_reaches_a_build_an_install_a_check_and_its_script(project, base):
    data = project.write("recipes/it's large", random.Random(0).randbytes(3 << 20))
    project.write("recipes/small", b"\0\xff small")
    size = 'test "$(wc -c <"$FILES/it\'s large")" = 3145728'
    same = 'test "$(cat "$FILES/it\'s large" "$FILES/small" | wc -c)" = 3145736 && echo whole'
    checks = [{"name": "reads", "run": same}, {"name": "other", "run": "true"}]
    files = [data.name, "small"]
    components = {
        "one": component(f'{size}; touch "$PREFIX/a"', files=files, checks=checks),
        "two": {"kind": "system", "install": size, "files": [data.name]},
    }
    project.recipe(base, components=components)
    result = project.build().expect(0)
    assert result.check("reads")["detail"] == "whole"
    assert max(each.stat().st_size for each in project.home.glob("logs/*/*/*")) < 200_000

    def again(name):
        script = Path(result.check(name)["log"]).with_suffix(".sh")
        done = subprocess.run(["sh", script], capture_output=True, text=True)
        return done.returncode, done.stdout

    assert again("reads") == (0, "whole\n")
    data.write_bytes(bytes(3 << 20))
    assert again("reads") == (1, f"{data}: FAILED\n")
    assert again("other") == (0, "")
