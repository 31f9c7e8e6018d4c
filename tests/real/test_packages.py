"""pip packages and apt sources on each builder, and in a rendered Dockerfile."""

import os
import re
import subprocess

import pytest

from tests.support import docker
from tests.support.project import component
from tests.support.sources import apt_repository, archive
from tests.support.wheels import Index, python_base, wheel

pytestmark = pytest.mark.xdist_group("real")

TORCH = wheel("torch", "2.8.0+rocm7")
SAYS = "cat /opt/a/said; python3 -c 'import app, lib, torch'; ! python3 -m tool 2>/dev/null"
SAID = ["tool 1", "app 1", "lib 1", "torch 2.8.0+rocm7"]


@pytest.fixture
def index(project, web):
    made = Index(web)
    made.add_wheel("torch", "2.9.0")
    made.add_wheel("app", "1", "torch", "lib")
    made.add_wheel("lib", "1")
    made.add_wheel("tool", "1")
    project.env |= {"PIP_CONFIG_FILE": os.devnull, "PIP_INDEX_URL": made.url}
    return made


def write(project, base, **keys):
    built = component('python3 -m tool >"$PREFIX/said"', build_pip=["tool"], pip=["app"])
    project.recipe(base, components={"a": built}, **keys)


def built_by_docker(project, bases, *options):
    project.run("render", "app").expect(0)
    command = ["docker", "build", "--no-cache", "--force-rm", "--network=host", *options]
    plain = subprocess.run(
        [*command, "dockerfiles/app"],
        cwd=project.folder,
        env=project.environment(DOCKER_BUILDKIT="0"),
        capture_output=True,
        text=True,
    )
    *stages, image = re.findall(r"(?m)^ ---> ([0-9a-f]{12})$", plain.stdout)
    bases.also_remove(stages)
    assert plain.returncode == 0, plain.stdout + plain.stderr
    return image


def test_each_builder_installs_the_pinned_files(project, bases, web, index, builder):
    project.env |= builder
    write(project, python_base(bases, web, TORCH))
    image = project.build().expect(0).recipe["image"]
    assert docker.run(image, SAYS).splitlines() == SAID
    assert "app==1" in docker.run(image, "test ! -e /imagebuild; python3 -m pip freeze")


def test_buildkit_keeps_the_files_out_of_every_layer(project, bases, web, index):
    # A volume rules out appending layers, as the containerd image store does.
    project.recipe(python_base(bases, web, before="VOLUME /data"), pip=["lib"])
    paths = docker.added_paths(project.build().expect(0).recipe["image"])
    names = {path.rpartition("/")[2] for path in paths}
    assert ("lib.py" in names, "lib-1-py3-none-any.whl" in names) == (True, False)


@pytest.mark.parametrize("is_locked", [True, False])
def test_a_rendered_dockerfile_installs_the_same(project, bases, web, index, is_locked):
    write(project, python_base(bases, web, TORCH))
    if is_locked:
        project.run("lock", "app").expect(0)
        index.add_wheel("lib", "2")
    web.password = "user:hidden"
    argument = f"--build-arg=PIP_INDEX_URL={index.url.replace('//', '//user:hidden@')}"
    image = built_by_docker(project, bases, argument)
    assert docker.run(image, SAYS).splitlines() == SAID
    assert "hidden" not in str(docker.client().api.history(image))


def test_a_virtual_environment_gets_wheels_and_source_archives(project, bases, web, index):
    backend = "[build-system]\nrequires = ['tool']\nbuild-backend = 'make'\nbackend-path = ['.']\n"
    files = {"PKG-INFO": "Name: old\nVersion: 1\n", "pyproject.toml": backend}
    file, content = wheel("old", "1")
    # The archive is its own build backend, and has its wheel ready.
    files["make.py"] = f"""import tool
def build_wheel(folder, *_, **__):
    open(folder + "/{file}", "wb").write({content!r})
    return "{file}"
"""
    index.add("old-1.tar.gz", archive(files))
    venv = """RUN python3 -m venv --without-pip --system-site-packages /venv
        ENV PATH=/venv/bin:$PATH PIP_USER=1"""
    project.recipe(python_base(bases, web, before=venv), pip=["old"])
    image = project.build().expect(0).recipe["image"]
    docker.run(image, "ls /venv/lib/*/site-packages/{old,tool}.py")


def test_a_source_archive_that_hides_a_dependency_fails(project, bases, web, index):
    file, content = wheel("old", "1", "lib")
    files = {
        "PKG-INFO": "Name: old\nVersion: 1\n",
        "pyproject.toml": "[build-system]\nrequires=[]\nbuild-backend='make'\nbackend-path=['.']",
        "make.py": f"""def build_wheel(folder, *_, **__):
    open(folder + "/{file}", "wb").write({content!r})
    return "{file}"
""",
    }
    index.add("old-1.tar.gz", archive(files))
    project.recipe(python_base(bases, web), pip=["old"])
    project.build().expect(4, "old 1 requires lib", "did not state all that it needs")
    project.build("--set=pip=[old, lib]").expect(0)


def test_a_package_of_apts_is_covered_when_the_recipe_asks(project, bases, web, index):
    index.add_wheel("lib", "2")
    folder = "/usr/lib/python3/dist-packages"
    as_apt_does = f"&& rm {folder}/lib-*/RECORD"
    project.recipe(
        python_base(bases, web, wheel("lib", "1"), folder=folder, after=as_apt_does), pip=["lib>=2"]
    )
    image = project.build().expect(0, "lib 1 -> 2").recipe["image"]
    assert docker.run(image, "python3 -m lib") == "lib 2"


def test_a_package_that_overwrites_anothers_files_is_a_warning(project, bases, web, index):
    base = python_base(bases, web, wheel("other", "0", files={"lib.py": ""}))
    project.recipe(base, pip=["lib"])
    project.build().expect(0, "lib-1-py3-none-any.whl overwrites files of the base")


def test_pins_for_an_earlier_base_leave_its_new_torch_alone(project, bases, web, index):
    plain, with_torch = (python_base(bases, web, *more) for more in ([], [TORCH]))
    project.recipe(plain, pip=["app"])
    project.run("lock", "app").expect(0)
    project.recipe(with_torch, pip=["app"])
    project.write("recipes/app.lock", project.read("recipes/app.lock").replace(plain, with_torch))
    image = project.build("--locked").expect(0, "the lock expects torch 2.9.0").recipe["image"]
    assert docker.run(image, "python3 -m torch") == "torch 2.8.0+rocm7"

    project.run("lock", "app", "--update", "pip").expect(0)
    project.recipe(plain, pip=["app"])
    project.write("recipes/app.lock", project.read("recipes/app.lock").replace(with_torch, plain))
    project.build("--locked").expect(4, "locked for a base with torch")


def test_a_new_base_refits_the_pins_and_plan_pulls_nothing(project, bases, web, index, repository):
    reference = f"{repository}-base:v1"
    bases.publish(python_base(bases, web), reference)
    project.recipe(reference, pip=["app"])
    project.run("lock", "app").expect(0)
    assert "torch-2.9.0" in project.read("recipes/app.lock")

    index.add_wheel("lib", "2")
    bases.publish(python_base(bases, web, TORCH), reference)
    moved = project.build("--refresh").expect(0).recipe["moved"]
    assert [each["subject"] for each in moved][1:] == ["torch"]
    project.run("lock", "app", "--update", "base").expect(0)
    lock = project.read("recipes/app.lock")
    assert ("torch==2.8.0+rocm7 from-base" in lock, "lib==1" in lock) == (True, True)

    project.recipe(f"{repository}-base@sha256:{'a' * 64}", pip=["app"])
    project.run("plan", "app").expect(0, "its keys will change")


def test_a_flat_repository_serves_builds_refreshes_and_plain_docker(project, bases, web):
    apt_repository(web.folder, ["Package: runs\nVersion: 1", "Package: builds\nVersion: 1"])
    signing = f"""RUN apt-get update && apt-get install -y gpg gpg-agent && mkdir /www && cd /www \\
         && curl -fsSO {web.url}/Packages \\
         && gpg --batch --passphrase '' --quick-generate-key tests ed25519 sign never \\
         && gpg --export >key.gpg \\
         && printf '%s\\n' "Date: $(date -Ru)" SHA256: \\
            " $(sha256sum <Packages | cut -c1-64) $(stat -c %s Packages) Packages" \\
            | gpg --clearsign >InRelease"""
    docker.extract(bases.new(signing, "toolchain"), "/www", web.folder.parent)
    project.write("recipes/key.gpg", (web.folder / "key.gpg").read_bytes())
    project.recipe(
        bases.new("", "tools"),
        apt=["runs"],
        apt_sources={"vendor": {"url": web.url, "suite": "./", "key": "key.gpg"}},
        components={"a": component('dpkg-query -W builds >"$PREFIX/said"', build_apt=["builds"])},
    )
    says = f"cat /opt/a/said; dpkg-query -W runs; ! grep -r {web.address} /etc/apt"
    ours = project.build("--refresh").expect(0).recipe["image"]
    for image in (ours, built_by_docker(project, bases)):
        assert docker.run(image, says).split() == ["builds", "1", "runs", "1"]

    (web.folder / "InRelease").unlink()
    project.build().expect(4, "its key does not verify it")
