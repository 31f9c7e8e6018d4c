import json
import subprocess
import sys
from pathlib import Path

import jsonschema
import pytest
import yaml

from imagebuild.checks import launch, launchers
from imagebuild.host.job import Job
from tests.support.project import ROOT, component

PROGRAMS = Path(sys.executable).parent
SHIPPED = sorted(ROOT.glob("recipes/*.yaml"))


def test_check_reports_drift_and_render_mends_it(project):
    project.recipe(components={"a": component()})
    project.run("render", "--all", "--check").expect(1)
    assert not (project.folder / "dockerfiles").exists()
    project.run("render", "--all").expect(0)
    clean = project.files()

    project.recipe(components={"a": component(), "old": component()})
    project.run("render", "app").expect(0)
    project.recipe(components={"a": component()})
    project.write("dockerfiles/app/components/a/build.sh", "edited")
    project.write("dockerfiles/gone/Dockerfile", clean["dockerfiles/app/Dockerfile"])
    project.run("render", "--all", "--check").expect(
        1, "a/build.sh", "old/build.sh", "gone has no recipe"
    )
    project.run("render", "--all").expect(0)
    assert project.files() == clean


def test_what_people_put_there_is_kept(project):
    project.recipe(components={"a": component(file="bundle.tgz")})
    project.write("dockerfiles/app/private/bundle.tgz", "private")
    project.write("dockerfiles/by-hand/Dockerfile", "FROM scratch")
    project.run("render", "--all").expect(0)
    assert project.read("dockerfiles/app/private/bundle.tgz") == "private"
    project.recipe(name="by-hand")
    project.run("render", "by-hand").expect(2, "imagebuild did not write this Dockerfile")
    assert project.read("dockerfiles/by-hand/Dockerfile") == "FROM scratch"


def test_a_flag_stays_one_word_of_text(project):
    flag = "--with-x=a b'; touch $(pwd)/owned {{ 7 * 7 }}"
    project.recipe(components={"ucx": {"version": "1.18.0", "args": [flag]}})
    project.run("render", "app").expect(0)
    project.write("configure", '#!/bin/bash\nprintf %s "${@: -1}"; exit 1').chmod(0o755)
    script, env = "dockerfiles/app/components/ucx/build.sh", {"PREFIX": "/p", "ROCM_PATH": "/r"}
    assert (
        subprocess.run(["bash", script], cwd=project.folder, env=env, capture_output=True).stdout
        == flag.encode()
    )


def test_no_credential_is_rendered(project):
    sources = {
        "a": {"url": "https://me:s3cret@example.org/a.tgz?token=s3cret"},
        "b": {"git": "https://s3cret@example.org/b", "tag": "v1"},
    }
    project.recipe(components={name: component(**source) for name, source in sources.items()})
    said = project.run("render", "app").expect(0).out + project.run("show", "app", "--json").out
    assert "s3cret" not in said + str(
        {k: v for k, v in project.files().items() if k.startswith("dockerfiles")}
    )


VARIANTS = [
    [
        "v25.11-ainic",
        "--set=ainic.options={route: installer, libionic: 54.0-184}",
        "--set=openmpi.version=5.0.9",
    ],
    [
        "roce-workload",
        "--set=ainic.options.libionic=54.0-187-1",
        "--set=ucx.options={rocm: no, verbs: no}",
    ],
    [
        "v25.09-ainic",
        "--set=rccl.tag=rocm-6.4.3",
        "--set=ucx=null",
        "--set=anp.options.telemetry=on",
    ],
]


def test_shellcheck_and_hadolint_pass_on_all_that_is_rendered(project):
    project.run("render", "--all", "--output=out/shipped").expect(0)
    for number, variant in enumerate(VARIANTS):
        project.run("render", *variant, f"--output=out/{number}").expect(0)
    for path in launchers.SHIPPED.iterdir():
        script = launch.script(launchers.find(str(path)), Job(b"true"), "example.org/app:1")
        # The check's command is in single quotes on purpose.
        project.write(
            f"out/{path.stem}", script.replace("\n", "\n# shellcheck disable=SC2016\n", 1)
        )
    scripts = [*project.folder.rglob("*.sh"), *ROOT.glob("imagebuild/**/*.sh")]
    distinct = {path.read_bytes(): path for path in scripts}.values()
    for command in (["shellcheck", *distinct], ["hadolint", *project.folder.rglob("Dockerfile")]):
        done = subprocess.run([PROGRAMS / command[0], *command[1:]], capture_output=True, text=True)
        assert (done.returncode, done.stdout) == (0, "")


@pytest.mark.parametrize(
    ("setting", "has", "lacks"),
    [
        ("rccl.tag=rocm-6.4.3", "-DAMDGPU_TARGETS", "CXX="),
        ("rccl.tag=rocm-7.2.0", "-DGPU_TARGETS", "-DAMDGPU_TARGETS"),
        ("openmpi.version=5.0.9", "--with-rocm", "mpirun-prefix"),
        ("openmpi.version=4.1.8", "--with-ucx", "--with-rocm"),
    ],
)
def test_flags_follow_the_version(project, setting, has, lacks):
    project.run("render", "v25.11-ainic", "--set", setting, "--set=anp=null").expect(0)
    script = project.read(f"dockerfiles/v25.11-ainic/components/{setting.split('.')[0]}/build.sh")
    assert has in script
    assert lacks not in script


def test_the_committed_schema_is_current_and_takes_every_recipe_here(project):
    schema = project.run("schema").json
    assert schema == json.loads((ROOT / "recipes/recipe.schema.json").read_text())
    for path in (*ROOT.glob("recipes/*.y*ml"), *ROOT.glob("examples/*.yaml")):
        jsonschema.validate(yaml.safe_load(path.read_text()), schema)


@pytest.mark.parametrize(
    "wrong",
    [
        "{base: {imag: a}}",
        "{description: a}",
        "{extends: a, components: {rccl: {options: {msccl: 1}}}}",
    ],
)
def test_the_schema_refuses_a_mistake(project, wrong):
    with pytest.raises(jsonschema.ValidationError):
        jsonschema.validate(yaml.safe_load(wrong), project.run("schema").json)


@pytest.mark.parametrize("name", [path.stem for path in SHIPPED])
def test_init_starts_a_project_that_is_in_order(project, name):
    project.run("init", name).expect(0)
    assert project.read(f"recipes/{name}.yaml").startswith(
        "# yaml-language-server: $schema=recipe.schema.json"
    )
    assert (
        project.read(f"dockerfiles/{name}/Dockerfile")
        == (ROOT / f"dockerfiles/{name}/Dockerfile").read_text()
    )
    project.run("render", "--all", "--check").expect(0)
    project.run("init", name).expect(2, "is there already")


def test_a_build_gets_every_file_that_is_not_only_a_checks(project):
    files = [
        project.write(f"recipes/{name}", name).name for name in ("a.conf", "main.c", "test.sh")
    ]
    checks = [{"name": "test", "run": 'bash "$FILES/test.sh"'}]
    project.recipe(
        components={"a": component('cp "$FILES"/{*.conf,main.c} .', files=files, checks=checks)}
    )
    project.run("render", "app").expect(0)
    assert {path.name for path in project.folder.glob("dockerfiles/app/components/a/*")} == {
        "a.conf",
        "main.c",
        "build.sh",
    }


def test_an_option_cannot_hold_a_credential(project):
    setting = "--set=ainic.options.repository=https://me:s3cret@example.org/ainic"
    assert (
        "s3cret"
        not in project.run("render", "roce-workload", setting).expect(2, "has a credential").err
    )
