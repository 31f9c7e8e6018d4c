"""No step replaces the base's ROCm packages unasked. tests/unit has the kinds of harm."""

import os

from tests.support import docker
from tests.support.sources import apt_repository
from tests.support.wheels import Index, python_base, wheel


def test_pip_and_scripts_replace_only_what_the_recipe_names(project, bases, web):
    index = Index(web)
    index.add_wheel("app", "1", "triton")
    index.add_wheel("triton", "3")
    index.add_wheel("torch", "2.9.0")
    project.env |= {"PIP_CONFIG_FILE": os.devnull, "PIP_INDEX_URL": index.url}
    triton = wheel("pytorch_triton_rocm", "3.4", files={"triton.py": "for_rocm = True"})
    base = python_base(bases, web, wheel("torch", "2.8.0+rocm7.0"), triton)

    project.recipe(base, pip=["app", "torch===2.9.0"])
    refused = project.build().expect(4, "pytorch-triton-rocm 3.4 was overwritten by triton 3")
    assert "replace_base: [pytorch-triton-rocm]" in refused.err

    upgrade = f"python3 -m pip install --break-system-packages -i {index.url} -U torch triton"
    components = {"app": {"kind": "system", "install": upgrade}}
    project.recipe(base, components=components, replace_base="Pytorch_Triton*")
    project.build().expect(
        4, "2.8.0+rocm7.0 was replaced by version 2.9.0", "replace_base: [torch]"
    )


def test_apt_moves_a_rocm_package_only_if_that_is_named_with_a_version(project, bases, web):
    old, new = (f"Package: rocm-core\nVersion: {version}" for version in (6, 7))
    apt_repository(web.folder, [old, new, "Package: tool\nVersion: 1\nDepends: rocm-core (>= 7)"])
    base = bases.new(
        f"""RUN echo 'deb [trusted=yes] {web.url} ./' >/etc/apt/sources.list \\
         && apt-get update && apt-get install -y rocm-core=6""",
        "tools",
    )
    project.recipe(base, apt=["tool", "rocm-core"])
    project.build().expect(4, "rocm-core 6 was replaced by version 7")
    project.recipe(base, apt=["tool", "rocm-core=7"])
    project.build("--step=image.apt").expect(0, "rocm-core 6 -> 7")


SITE = "/opt/venv/lib/python3.12/site-packages"
WITH_TORCH = f"""RUN mkdir -p {SITE}/torch-2.8.0+rocm7.0.dist-info && cd {SITE} \\
 && echo theirs >librccl.so && echo librccl.so,, >torch-2.8.0+rocm7.0.dist-info/RECORD"""


def test_a_finish_script_may_only_link_a_library_to_its_own(project, bases):
    ours = {"build": 'echo ours >"$PREFIX/rccl"', "finish": f'cp "$PREFIX/rccl" {SITE}/librccl.so'}
    base = bases.new(WITH_TORCH)
    project.recipe(base, components={"a": ours})
    project.build().expect(4, f"has had {SITE}/librccl.so overwritten")
    project.recipe(base, components={"a": ours | {"finish": f"ln -sf {ours['finish'][3:]}"}})
    assert docker.run(project.build().expect(0).recipe["image"], f"cat {SITE}/librccl.so") == "ours"


def test_a_recipes_own_dockerfile_is_held_to_the_same(project, bases):
    project.write("app/Dockerfile", f"ARG STACK\nFROM $STACK\nRUN rm -r {SITE}\n")
    base = bases.new(WITH_TORCH)
    project.recipe(base, dockerfile="../app/Dockerfile", replace_base=["torch"])
    project.build().expect(0)
    project.recipe(base, dockerfile="../app/Dockerfile")
    project.build().expect(4, "step image.own failed", "torch 2.8.0+rocm7.0 was removed")
    assert project.run("plan", "app", "--json").actions["image.own"] == "build"
    assert not bases.temporary_names()
