import json
import os
import shutil
import subprocess
import sys

import pytest

from tests.support.project import ROOT
from tests.support.sources import Repo


@pytest.mark.parametrize("way", ["wheel", "git"])
def test_installed_elsewhere_it_builds_and_finds_its_shipped_recipes(project, base, tmp_path, way):
    source = Repo(tmp_path / "checkout")
    for name in ("imagebuild", "recipes"):
        shutil.copytree(ROOT / name, source.folder / name)
    for name in ("pyproject.toml", "README.md", ".gitignore"):
        shutil.copy(ROOT / name, source.folder)
    source.commit()
    wanted = f"git+file://{source}"
    if way == "wheel":
        subprocess.run(
            [sys.executable, "-m", "hatchling", "build", "-t", "wheel"],
            cwd=source.folder,
            check=True,
        )
        [wanted] = source.folder.glob("dist/*.whl")
    # Its dependencies are this environment's, since tests reach no package index.
    target = tmp_path / "installed"
    flags = ["--no-index", "--no-deps", "--no-build-isolation", "--no-compile", "--target", target]
    subprocess.run([sys.executable, "-m", "pip", "install", *flags, wanted], check=True)
    shutil.rmtree(source.folder)

    def run(*words):
        env = project.environment(PYTHONPATH=str(target))
        command = [target / "bin/imagebuild", *words, "--json"]
        return json.loads(
            subprocess.run(command, cwd=project.folder, env=env, capture_output=True).stdout
        )

    listed = {each["name"]: each for each in run("list")["recipes"]}
    assert listed["v25.11-ainic"]["path"] == os.fspath(
        target / "imagebuild/recipes/v25.11-ainic.yaml"
    )
    assert "error" not in run("render", "--all")
    project.recipe(base, checks=[{"name": "runs", "run": "true"}])
    assert run("build", "app")["recipes"][0]["status"] == "ok"
