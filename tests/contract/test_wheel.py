"""A wheel holds all data files, and finds them outside the checkout."""

import json
import subprocess
import sys
import zipfile

import pytest

from tests.contract.commands import project_without_engine
from tests.contract.fixture_files import HERE
from tests.support.project import ROOT

pytestmark = pytest.mark.xdist_group("wheel")


@pytest.fixture(scope="module")
def installed(tmp_path_factory):
    folder = tmp_path_factory.mktemp("wheel").resolve()
    command = [sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", folder]
    subprocess.run(command, cwd=ROOT, check=True)
    [wheel] = folder.glob("*.whl")
    with zipfile.ZipFile(wheel) as archive:
        archive.extractall(folder / "installed")
    return folder / "installed"


def files(folder):
    found = (path for path in folder.rglob("*") if path.is_file())
    return {
        str(path.relative_to(folder)): path.read_bytes()
        for path in found
        if "__pycache__" not in path.parts
    }


def test_the_wheel_holds_every_file_of_the_package_and_the_recipes(installed):
    recipes = {f"recipes/{name}" for name in files(ROOT / "recipes")}
    assert files(installed / "imagebuild").keys() == files(ROOT / "imagebuild").keys() | recipes


def test_the_wheel_finds_its_data(installed, tmp_path):
    project = project_without_engine(tmp_path)

    def run(*words):
        env = project.environment(PYTHONPATH=str(installed))
        process = project.start(*words, "--json", env=env)
        out, _ = process.communicate(timeout=60)
        return process.returncode, json.loads(out)

    _, listed = run("list")
    paths = {each["name"]: each["path"] for each in listed["recipes"]}
    assert paths["v25.11-ainic"] == str(installed / "imagebuild/recipes/v25.11-ainic.yaml")

    # Rendering reads the catalogue, the templates and the scripts.
    assert run("render", "--all")[0] == 0
    project.run("render", "--all", "--output", "from-checkout").expect(0)
    rendered = files(project.folder / "dockerfiles")
    assert "v25.11-ainic/Dockerfile" in rendered
    assert rendered == files(project.folder / "from-checkout")

    log = HERE / "all_reduce.txt"
    assert run("compare", log, log, "--html", "page.html")[0] == 0
    assert "<svg" in project.read("page.html")

    # An unknown launcher would exit 2, before the engine is missed.
    project.write("recipes/plain.yaml", (HERE / "recipes/plain.yaml").read_bytes())
    assert run("build", "plain", "--launcher", "slurm")[0] == 6
