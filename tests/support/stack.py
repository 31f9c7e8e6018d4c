"""The stand-ins of tests/standins, laid out as the sources of a shipped recipe."""

import shutil
from pathlib import Path

from tests.support import docker
from tests.support.images import TESTS, image
from tests.support.sources import Repo


class Standins:
    def __init__(self, folder):
        self.folder = folder
        docker.extract(image("vendor"), "/srv/ainic", folder)
        self.bundles, self.www = folder / "ainic/bundles", folder / "ainic/www"

    def tree(self, name, version, into=None):
        folder = Path(into or self.folder / f"{name}-{version}")
        if not folder.exists():
            shutil.copytree(TESTS / "standins" / name, folder)
            for file in filter(Path.is_file, folder.rglob("*")):
                file.write_text(file.read_text().replace("@VERSION@", version))
        return folder

    def repository(self, name, version, tag, subdir="."):
        self.tree(name, version, self.folder / f"{name}-{version}.git" / subdir)
        repo = Repo(self.folder / f"{name}-{version}.git")
        repo.git("config", "uploadpack.allowFilter", "true")
        repo.commit({"projects/other/large": "another project's"} if subdir != "." else {}, tag)
        return repo

    def options(self, base, **versions):
        """What points a recipe at them."""
        sources = ((name.replace("_", "-"), version) for name, version in versions.items())
        named = [f"--source={name}={self.tree(name, version)}" for name, version in sources]
        return [f"--set=base.image={base}", f"--source-dir={self.bundles}", *named]


def apt_options(server, key="vendor"):
    return [
        f"--set=ainic.options.repository={server.url}/amdainic",
        f"--set=ainic.options.key={server.url}/{key}.gpg.key",
        "--network=host",
    ]
