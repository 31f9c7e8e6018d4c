"""What a component's scripts see of the base and the recipe, and what is kept of their work."""

from tests.support import docker
from tests.support.project import component

SHOW = 'env | grep -E "ARCH|TARGET" | sort'


def test_no_script_sees_the_gpu_targets_of_the_base(project, bases):
    theirs = {"GPU_TARGETS": "gfx90a", "PYTORCH_ROCM_ARCH": "gfx90a;gfx908", "TARGET_OS": "linux"}
    base = bases.new(**theirs, HCC_AMDGPU_TARGET="gfx90a")
    components = {
        "cpu": component(f'{SHOW} >"$PREFIX/saw"', env={"CPU_ARCH": "gfx1100"}),
        "gpu": component(f'{SHOW} >"$PREFIX/saw"', gpu=True, needs=["cpu"]),
        "app": {"kind": "system", "install": f"{SHOW} >/app", "finish": "echo $GPU_TARGETS >/end"},
    }
    project.recipe(base, gpu_targets=["gfx942", "gfx950"], components=components)
    files = docker.files(project.build().expect(0).recipe["image"])
    assert files["/opt/cpu/saw"].content == files["/app"].content == b"TARGET_OS=linux\n"
    assert files["/end"].content == b"gfx942;gfx950\n"
    assert files["/opt/gpu/saw"].content.decode().split() == [
        "CPU_ARCH=gfx1100",
        "GPU_TARGETS=gfx942;gfx950",
        "HCC_AMDGPU_TARGET=gfx942,gfx950",
        "PYTORCH_ROCM_ARCH=gfx942;gfx950",
        "TARGET_OS=linux",
    ]


def test_a_prefix_is_for_every_user_and_engine_and_loses_nothing(project, bases):
    script = """cd "$PREFIX" && umask 077 && mkdir bin && touch bin/tool data && chmod 700 bin/tool
        touch unpacked && chown 2050011:2050011 unpacked"""
    project.recipe(bases.new(parent="tools"), components={"lib": component(script)})
    key = project.build("--step=lib").expect(0).step("lib")["key"]
    files = docker.files(f"imagebuild.local/lib:{key}")
    modes = {name: files[f"/opt/lib/{name}"].mode & 0o777 for name in ("bin", "bin/tool", "data")}
    assert modes == {"bin": 0o755, "bin/tool": 0o755, "data": 0o644}
    assert files["/opt/lib/unpacked"].owner == (0, 0)
    with_fifo = project.build("--step=lib", '--set=lib.build=mkfifo "$PREFIX/pipe"')
    with_fifo.expect(4, "/opt/lib/pipe is a FIFO")


def test_what_a_script_of_a_recipes_dockerfile_writes_to_a_volume_is_kept(project, bases):
    project.write("app/setup.sh", "echo base >/workspace/file; echo own >/data/file\n")
    text = "ARG STACK\nFROM $STACK\nVOLUME /data\nCOPY setup.sh /\nRUN mkdir -p /data; sh /setup.sh"
    project.write("app/Dockerfile", text)
    base = bases.new("RUN mkdir /workspace\nVOLUME /workspace")
    project.recipe(base, dockerfile="../app/Dockerfile")
    image = project.build().expect(0).recipe["image"]
    assert docker.run(image, "cat /workspace/file /data/file").split() == ["base", "own"]


def test_a_first_plan_compares_with_no_other_recipes_builds(project, bases):
    project.recipe(bases.new(), "other", components={"lib": component()})
    project.build("--step=lib", recipe="other").expect(0)
    project.recipe(bases.new(), components={"lib": component()})
    planned = project.run("plan", "app", "--json").recipe["steps"]
    assert {step["reason"] for step in planned} == {"not built before"}
