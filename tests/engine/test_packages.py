"""pip packages and apt sources, installed for real. tests/real has the slower variants."""

import os

from tests.support import docker
from tests.support.images import image
from tests.support.project import component
from tests.support.servers import FileServer
from tests.support.wheels import Index, python_base, wheel


def test_pinned_packages_are_installed_beside_the_bases_torch(project, bases, web, engine):
    base = python_base(bases, web, wheel("torch", "2.8.0+rocm7"))
    index = Index(web)
    index.add_wheel("torch", "2.9.0")
    index.add_wheel("app", "1", "torch", "lib")
    index.add_wheel("lib", "1")
    index.add_wheel("tool", "1")
    web.password = "user:hidden"
    project.env |= {
        "PIP_CONFIG_FILE": os.devnull,
        "PIP_INDEX_URL": index.url.replace("//", "//user:hidden@"),
        "PIP_EXTRA_INDEX_URL": "",
    }
    built = component('python3 -m tool >"$PREFIX/said"', build_pip=["tool"], pip=["app"])
    project.recipe(base, components={"a": built})
    project.run("lock", "app").expect(0)
    index.add_wheel("lib", "2")

    result = project.build("--locked").expect(0).recipe["image"]
    script = "cat /opt/a/said; python3 -c 'import app, lib, torch'; ! python3 -m tool 2>/dev/null"
    assert docker.run(result, script).splitlines() == [
        "tool 1",
        "app 1",
        "lib 1",
        "torch 2.8.0+rocm7",
    ]
    assert "hidden" not in str([engine.api.history(result), engine.api.inspect_image(result)])
    assert "lib 1 -> 2" in project.run("lock", "app", "--update", "pip").expect(0).out


def test_an_apt_source_serves_only_what_its_key_has_signed(project, bases, tmp_path):
    docker.extract(image("vendor"), "/srv/ainic/www", tmp_path)
    with FileServer(tmp_path / "www") as web:
        url = f"{web.url}/amdainic/1.117.5-a-77"
        # The base knows the repository too, and would take it with no signature.
        entry = f"deb [trusted=yes] {url}/ $VERSION_CODENAME main"
        base = bases.new(
            f'RUN . /etc/os-release && echo "{entry}" >>/etc/apt/sources.list', "tools"
        )
        source = {"url": url, "key": f"{web.url}/vendor.gpg.key"}
        project.recipe(base, apt=["libionic1"], apt_sources={"vendor": source})
        built = project.build().expect(0).recipe["image"]
        assert docker.manifest(built)["packages"] == {"libionic1": "54.0-187-1"}

        wrong_key = f"--set=apt_sources.vendor.key={web.folder}/other.gpg.key"
        project.build(wrong_key).expect(4, "its key does not verify it")
