"""Registry differ. Each of these stands before a real one, and takes a liberty of the spec."""

import json
import re
import subprocess
from unittest import mock
from urllib.parse import parse_qs, urlsplit

import pytest
import requests
from cyclonedx.schema import SchemaVersion
from cyclonedx.validation.json import JsonStrictValidator

from imagebuild.oci.reference import Reference
from imagebuild.oci.registry import Registry
from tests.support import docker, programs, registry
from tests.support.images import image
from tests.support.profiles import INDEX, Profile
from tests.support.project import component
from tests.support.registry import Repository
from tests.support.servers import Proxy, self_signed
from tests.support.sources import Repo, patch

NO_ENGINE = {"DOCKER_HOST": "unix:///nonexistent"}


class Minimal(Proxy):
    """It states no digest, mounts nothing, gives relative places, and pages tags with no link."""

    def answer(self, request, body):
        request.path = re.sub(r"\?(mount|from)=.*", "", request.path)
        status, headers, content = super().answer(request, body)
        headers.pop("Docker-Content-Digest", None)
        if status == 202:
            headers["Location"] = headers["Location"].partition("/uploads/")[2]
        if "/tags/list" in request.path and status == 200:
            query = {k: v for k, [v] in parse_qs(urlsplit(request.path).query).items()}
            listed = sorted(t for t in json.loads(content)["tags"] if t > query.get("last", ""))
            content = json.dumps({"tags": listed[: int(query["n"])]}).encode()
        return status, headers, content


def test_a_minimal_registry_takes_a_release(project, published_base, repository):
    project.recipe(published_base)
    digest = project.build("--push", "--repository", repository).expect(0).recipe["digest"]
    copy = Repository(repository.address, f"{repository.path}/copy")
    with Minimal(repository.address) as proxy:
        source, target = (f"{proxy.address}/{each.path}" for each in (repository, copy))
        project.run("promote", "app", "--repository", source, "--to", target).expect(0)
        with mock.patch("imagebuild.oci.listing.PAGE", 2):
            listed = Registry(print, lambda _: False).tags(Reference.parse(target))
    assert (copy.digest("app"), listed) == (digest, sorted(copy.tags()))
    assert copy.contents().keys() > {digest, *repository.layers(digest)}


def test_a_private_ca_is_trusted_where_the_engine_would(project, base, repository, tmp_path):
    pair = self_signed(tmp_path / "ca.crt", tmp_path / "key.pem")
    project.recipe(base)
    with Proxy(repository.address, certificate=pair) as proxy:
        push = ["--push", f"--repository={proxy.address}/{repository.path}"]
        project.build(*push, HOME=str(tmp_path)).expect(6, "cannot speak TLS", "ca.crt")
        folder = tmp_path / ".docker/certs.d" / proxy.address
        folder.mkdir(parents=True)
        pair[0].rename(folder / "ca.crt")
        proxy.hang_ups = 1
        pushed = project.build(*push, HOME=str(tmp_path)).expect(0, "trying again")
    assert repository.digest("app") == pushed.recipe["digest"]


def test_a_base_for_several_platforms_is_locked_by_its_index(project, bases, repository, engine):
    held, children = Repository(repository.address, f"{repository.path}-base"), []
    for arch in ("arm64", "amd64"):
        digest = bases.publish(bases.new(f"ENV MEANT_FOR={arch}"), f"{held}:{arch}")
        manifest = held.get(f"manifests/{digest}")
        child = {"mediaType": manifest.json()["mediaType"], "size": len(manifest.content)}
        children.append(
            {**child, "digest": digest, "platform": {"os": "linux", "architecture": arch}}
        )
    index = requests.put(
        f"http://{held.address}/v2/{held.path}/manifests/all",
        json={"schemaVersion": 2, "mediaType": INDEX, "manifests": children},
        headers={"Content-Type": INDEX},
    ).headers["Docker-Content-Digest"]
    bases.adopt(index)
    project.recipe(f"{held}:all")
    built = project.build().expect(0)
    assert index in project.read("recipes/app.lock")
    assert docker.run(built.recipe["image"], "echo $MEANT_FOR") == "amd64"


def test_the_sbom_and_the_provenance_say_what_went_into_the_image(
    project, bases, repository, cache, tmp_path
):
    base = bases.new(
        "COPY --from=%s /usr/bin/dpkg-query /usr/bin/\n"
        "COPY --from=%s /usr/lib/*-linux-gnu/libmd.so.0 /usr/lib/\n"
        "COPY --from=%s /var/lib/dpkg/status /var/lib/dpkg/\n"
        "RUN mkdir -p /opt/venv/lib/python3.12/site-packages/Some_Wheel-2.9.0+rocm7.dist-info"
        % ((image("registry"),) * 3)
    )
    commit = Repo(tmp_path / "repo").commit({"file": "old\n"}, tag="v1.0")
    project.write("recipes/a.patch", patch("file", "old", "new"))
    source = {"git": str(tmp_path / "repo"), "tag": "v1.0", "patches": ["a.patch"]}
    project.recipe(base, components={"a": component(**source), "b": component(needs=["a"])})
    recipes = Repo(project.folder).commit()
    pushed = project.build("--push", "--repository", repository, "--cache", cache, "--no-ccache")
    digest = pushed.expect(0).recipe["digest"]

    statement = project.run("provenance", f"{repository}:app", "--json", **NO_ENGINE).expect(0).json
    assert statement["predicateType"] == "https://slsa.dev/provenance/v1"
    assert statement["subject"] == [{"name": str(repository), "digest": {"sha256": digest[7:]}}]
    dependencies = statement["predicate"]["buildDefinition"]["resolvedDependencies"]
    used = {each["name"]: each["digest"] for each in dependencies}
    assert used.keys() == {
        "base",
        "recipes",
        "a source",
        "a patch a.patch",
        "a component",
        "b component",
    }
    assert (used["a source"], used["recipes"]) == ({"gitCommit": commit}, {"gitCommit": recipes})
    assert used["b component"] == {"sha256": cache.digest(f"b-{pushed.step('b')['key']}")[7:]}

    text = project.run("sbom", f"{repository}:app", **NO_ENGINE).expect(0).out
    assert JsonStrictValidator(SchemaVersion.V1_6).validate_str(text) is None
    sbom = json.loads(text)
    listed = {each["name"]: each for each in sbom["components"]}
    assert sbom["metadata"]["component"]["version"] == digest
    assert listed["a"]["pedigree"]["commits"] == [{"uid": commit}]
    assert any(each["value"].startswith("a.patch sha256:") for each in listed["a"]["properties"])
    assert {"ref": "component:b", "dependsOn": ["component:a"]} in sbom["dependencies"]
    bash = r"pkg:deb/debian/bash@5.+\?arch=\w+&distro=debian-13(&upstream=bash.+)?"
    assert re.fullmatch(bash, listed["bash"]["purl"])
    assert "&upstream=glibc" in listed["libc6"]["purl"]
    assert listed["some-wheel"]["purl"] == "pkg:pypi/some-wheel@2.9.0%2Brocm7"
    project.run("sbom", f"{repository}:gone").expect(6, "there is no image")


@pytest.fixture
def cosign(project):
    """Runs it in the project, where it has made a key."""
    program = programs.required("cosign")
    project.env |= {"PATH": programs.path(), "COSIGN_PASSWORD": "s3cret-password"}

    def run(*arguments):
        command = [program, *map(str, arguments)]
        env = project.environment()
        return subprocess.run(command, cwd=project.folder, env=env, capture_output=True).returncode

    assert run("generate-key-pair") == 0
    return run


def test_a_signature_the_sbom_and_the_provenance_follow_a_release(
    project, bases, base, repository, cosign
):
    def is_signed(image):
        options = ["--key=cosign.pub", "--insecure-ignore-tlog", image]
        attested = (["verify-attestation", f"--type={t}"] for t in ("cyclonedx", "slsaprovenance1"))
        return not any(cosign(*command, *options) for command in (["verify"], *attested))

    project.recipe(base)
    with Proxy(repository.address, {"writer:s3cret": "pull,push"}) as guarded:
        account = {"REGISTRY": guarded.address, "USERNAME": "writer", "PASSWORD": "s3cret"}
        project.env |= {f"IMAGEBUILD_PUSH_{name}": text for name, text in account.items()}
        project.env["IMAGEBUILD_REPOSITORY"] = f"{guarded.address}/{repository.path}"
        sign = ["--push", "--sign=cosign.key"]
        project.build(*sign, COSIGN_PASSWORD="wrong").expect(2, "cannot open the key")
        project.build(*sign, PATH="/nonexistent").expect(2, "needs cosign")
        assert not bases.made()

        digest = project.build("--candidate").expect(0).recipe["digest"]
        assert not is_signed(f"{repository}@{digest}")
        refusal = guarded.fail("PUT .*/manifests/sha256", 403, times=99)
        project.build(*sign).expect(6, "cosign could not sign")
        assert "app" not in repository.tags()
        refusal.times = 0
        project.build(*sign).expect(0)
        assert is_signed(f"{repository}:app")
        guarded.requests.clear()
        project.build(*sign).expect(0)
        assert not guarded.count("PUT")
    assert not any("s3cret" in path.read_text() for path in project.home.glob("logs/**/*.*"))

    with registry.started() as (address, _), Profile(address) as modern:
        last = Repository(repository.address, f"{repository.path}/last")
        for source, target in (
            (repository, f"{modern.address}/next"),
            (f"{modern.address}/next", last),
        ):
            promote = ["promote", "app", "--digest", digest, "--repository", source, "--to", target]
            project.run(*promote, **NO_ENGINE).expect(0)
            assert is_signed(f"{target}:app")
        assert not any(tag.startswith("sha256-") for tag in Repository(address, "next").tags())
    for kind in ("sbom", "provenance"):
        assert last.document(kind, digest) == repository.document(kind, digest)
    assert last.contents().keys() > {digest}
