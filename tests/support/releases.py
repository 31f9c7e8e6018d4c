"""A repository with a history of releases, of which each test gets a copy in a moment."""

import json
import re
import uuid
from contextlib import contextmanager

import requests

from tests.support.project import Project
from tests.support.registry import Repository
from tests.support.servers import Proxy

TAGS = ("app", "latest")
NO_ENGINE = {"DOCKER_HOST": "unix:///nonexistent"}
RUNS = {"name": "runs", "run": "true"}
# Its launcher decides the result, and needs no container.
FABRIC = {"name": "across nodes", "tier": "fabric", "run": "true"}
LAUNCHERS = {"pass": "touch passed.mark\n", "fail": "touch failed.mark; exit 1\n"}


class _Recorder(Proxy):
    """Keeps each manifest that is stored."""

    def __init__(self, upstream):
        super().__init__(upstream)
        self.manifests = []

    def answer(self, request, body):
        answer = super().answer(request, body)
        if request.command == "PUT" and "/manifests/" in request.path:
            name = request.path.rpartition("/")[2]
            self.manifests.append((name, request.headers["Content-Type"], body))
        return answer


class Releases:
    """`first` and `second` are released under TAGS, in that order. `candidate` has passed all."""

    def __init__(self, address, base, folder):
        self.address, self.base, self.folder = address, base, folder
        self._original = Repository(address, f"tests/{uuid.uuid4().hex[:12]}")
        with _Recorder(address) as recorder:
            site = self._site(self._original, recorder)
            digests = []
            for number in (1, 2, 3):
                site.recipe(number)
                how = "--candidate" if number == 3 else "--push"
                built = site.project.build(how, "--launcher=pass.sh").expect(0)
                digests.append(built.recipe["digest"])
        self.first, self.second, self.candidate = digests
        self._manifests = recorder.manifests

    @contextmanager
    def copy(self, proxy=Proxy, without=None):
        """Yield a Site for a new copy, behind a proxy. Tags that match `without` are left out."""
        repository = Repository(self.address, f"{self._original.path}/{uuid.uuid4().hex[:12]}")
        url = f"http://{self.address}/v2/{repository.path}"
        mounted, http = set(), requests.Session()
        http.trust_env = False
        for name, media_type, body in self._manifests:
            if without and re.fullmatch(without, name):
                continue
            manifest = json.loads(body)
            for blob in {
                each["digest"] for each in (manifest["config"], *manifest["layers"])
            } - mounted:
                source = {"mount": blob, "from": self._original.path}
                http.post(f"{url}/blobs/uploads/", params=source).raise_for_status()
                mounted.add(blob)
            headers = {"Content-Type": media_type}
            http.put(f"{url}/manifests/{name}", body, headers=headers).raise_for_status()
        http.close()
        with proxy(self.address) as server:
            yield self._site(repository, server)

    def _site(self, repository, proxy):
        folder = self.folder / uuid.uuid4().hex[:12]
        folder.mkdir()
        return Site(Project(folder), self.base, repository, proxy)


class Site:
    """A project that publishes through `proxy`. Its recipe is that of the candidate."""

    def __init__(self, project, base, repository, proxy):
        self.project, self.base, self.repository, self.proxy = project, base, repository, proxy
        self.name = f"{proxy.address}/{repository.path}"
        project.env |= {"IMAGEBUILD_REPOSITORY": self.name, "IMAGEBUILD_RETRY_WAIT": "0"}
        for name, script in LAUNCHERS.items():
            project.write(f"{name}.sh", script)
        self.recipe(3)

    def recipe(self, number, checks=(RUNS, FABRIC), **publish):
        publish = {"tags": [*TAGS], **publish}
        self.project.recipe(
            self.base, env={"NUMBER": str(number)}, checks=[*checks], publish=publish
        )

    def run(self, command, *options):
        """Run a command on the recipe, with no engine."""
        return self.project.run(command, "app", "--json", *options, **NO_ENGINE)

    def promote(self, digest, *options):
        return self.run("promote", "--digest", digest, *options)

    def verify(self, digest, outcome, *options):
        """Run the fabric check, which passes or fails as it is told."""
        launcher = f"--launcher={outcome}.sh"
        return self.run("verify", "--digest", digest, "--tier=fabric", launcher, *options)

    def inspect(self, digest):
        image = f"{self.name}@{digest}"
        return self.project.run("inspect", image, "--json", **NO_ENGINE).expect(0).json

    def history(self):
        return [each["digest"] for each in self.run("history").expect(0).json["releases"]]

    def released(self):
        """The digest of each of TAGS, asked of the registry itself."""
        return [self.repository.digest(tag) for tag in TAGS]
