import json
import re
import subprocess
from pathlib import Path
from unittest import mock

import pytest
from docker.errors import APIError

from tests.support import docker
from tests.support.project import Project, component, finished
from tests.support.sources import Repo, archive, patch

AWKWARD = 'it\'s "quoted" \\ $HOME `id` # not a comment'


@pytest.fixture(scope="module")
def built(engine, builder, tmp_path_factory):
    """A library, a program that needs it, and an application on top, built once by each builder."""
    project = Project(tmp_path_factory.mktemp("built"))
    project.env |= builder
    project.write("recipes/src/secret-source.txt", "one\n")
    project.write("recipes/two.patch", patch("secret-source.txt", "one", "two"))
    project.write(
        "recipes/app.yaml",
        f"""
        description: A small stack
        base: {{image: unset}}
        env: {{AWKWARD: {json.dumps(AWKWARD)}, NUMBER: 1.20, SWITCH: ON, EMPTY: ""}}
        labels: {{org.example.note: {json.dumps(AWKWARD)}}}
        components:
          lib:
            version: 1.20
            path: src
            patches: [two.patch]
            build_output: true
            build: |
              mkdir "$PREFIX/bin"

              # A comment, a blank line and a heredoc.
              cat >"$PREFIX/bin/say" <<SCRIPT
              #!/bin/sh

              echo $(cat secret-source.txt) $VERSION
              SCRIPT
              chmod +x "$PREFIX/bin/say"
              echo private >"$OUT/build-only.h"
            checks: [{{name: says, run: say, expect: 'two 1\\.20'}}]
          tool:
            needs: [lib]
            build: echo "$(say) $(cat "$LIB_OUT/build-only.h") $LIB_PREFIX $JOBS" >"$PREFIX/saw"
          app:
            kind: system
            needs: [tool]
            build: cp "$TOOL_PREFIX/saw" "$OUT/wheel"
            install: cp "$OUT/wheel" /etc/app
        checks:
          - {{name: as the image's user, tier: static, run: id -u, expect: ^65534$}}
        """,
    )
    with docker.Bases() as bases:
        base = bases.new('USER nobody\nWORKDIR /tmp\nENTRYPOINT ["true"]\nCMD ["given"]')
        options = [f"--set=base.image={base}", "--jobs=3"]
        yield project, options, project.build(*options).expect(0)


class TestABuiltImage:
    def test_holds_each_component_with_what_it_was_told(self, built):
        image = built[2].recipe["image"]
        assert docker.run(image, "say; cat /etc/app") == "two 1.20\ntwo 1.20 private /opt/lib 3"

    def test_passes_its_checks_past_the_entry_point(self, built):
        assert built[2].check("says")["detail"] == "two 1.20"
        assert built[2].check("as the image's user")["result"] == "pass"

    def test_keeps_the_settings_of_its_base_and_the_text_of_its_recipe(self, built, engine):
        config = engine.api.inspect_image(built[2].recipe["image"])["Config"]
        kept = [config[key] for key in ("User", "WorkingDir", "Entrypoint", "Cmd")]
        assert kept == ["nobody", "/tmp", ["true"], ["given"]]
        assert {f"AWKWARD={AWKWARD}", "NUMBER=1.20", "SWITCH=ON", "EMPTY="} < set(config["Env"])
        assert "LD_LIBRARY_PATH=/opt/tool/lib:/opt/lib/lib" in config["Env"]
        assert not any(variable.startswith("JOBS=") for variable in config["Env"])
        assert config["Labels"]["org.example.note"] == AWKWARD
        assert config["Labels"]["org.opencontainers.image.description"] == "A small stack"

    def test_describes_itself(self, built):
        described = docker.manifest(built[2].recipe["image"])["components"]["lib"]
        assert (described["version"], described["key"]) == ("1.20", built[2].step("lib")["key"])
        assert described["patches"][0]["name"] == "two.patch"

    def test_has_no_source_and_no_build_output_in_any_layer(self, built):
        names = {Path(path).name for path in docker.added_paths(built[2].recipe["image"])}
        assert "say" in names
        assert not names & {"secret-source.txt", "build-only.h"}

    def test_is_not_built_again(self, built):
        project, options, first = built
        again = project.build(options[0]).expect(0)
        assert set(again.actions.values()) == {"cached"}
        assert again.recipe["image"] == first.recipe["image"]

    @pytest.mark.parametrize(
        ("setting", "rebuilt", "step", "reason"),
        [
            ("lib.version=1.21", {"lib", "tool", "app"}, "lib", "version changed"),
            ("lib.patches=[]", {"lib", "tool", "app"}, "tool", "lib changed"),
            ("app.build=touch $OUT/wheel", {"app"}, "app", "app's build script changed"),
            ("app.install=true", set(), "app.install", "app's install script changed"),
            ("env.NUMBER=2", set(), "image", "changed"),
        ],
    )
    def test_plans_only_what_a_change_needs(self, built, setting, rebuilt, step, reason):
        project, options, _ = built
        plan = project.run("plan", "app", "--json", options[0], "--set", setting).expect(0)
        assert plan.built == rebuilt
        assert plan.step(step)["action"] == "build"
        assert reason in plan.step(step)["reason"]

    def test_opens_a_shell_where_a_script_runs(self, built):
        project, options, _ = built
        script = 'echo "$(pwd) $PREFIX $VERSION $(cat secret-source.txt)"; exit 9'
        shell = finished(
            project.start("shell", "app", "lib", options[0], stdin=subprocess.PIPE), script
        )
        assert (shell.code, shell.out) == (9, "/imagebuild/lib/source /opt/lib 1.20 two\n")


def test_apt_packages_reach_only_the_stage_that_they_are_for(project, bases):
    tool = component('hello >"$PREFIX/said"', build_apt=["hello"], run_apt=["numactl"])
    project.recipe(bases.new(parent="tools"), apt=["jq"], components={"tool": tool})
    image = project.build().expect(0).recipe["image"]
    docker.run(image, "grep Hello /opt/tool/said; which jq numactl; ! which hello")
    assert docker.manifest(image)["packages"].keys() == {"jq", "numactl"}


@pytest.mark.slow
def test_every_kind_of_source_builds_also_with_plain_docker(project, bases, web, tmp_path):
    inner, outer = Repo(tmp_path / "inner"), Repo(tmp_path / "outer")
    inner.commit({"file": "submodule\n"})
    outer.git("submodule", "add", inner, "lib")
    outer.git("config", "--file", ".gitmodules", "submodule.lib.url", "../inner.git")
    outer.commit({"file": "git\n"}, "v1")
    for repo in (inner, outer):
        repo.git("clone", "--bare", ".", bare := web.folder / f"{repo.folder.name}.git")
        repo.git("-C", bare, "update-server-info")
    web.add("url-1.tar.gz", archive({"file": "unpatched\n"}))
    project.write("private/bundle.tar.xz", archive({"file": "private\n"}, mode="w:xz"))
    project.write("recipes/tree/file", "path\n")
    project.write("recipes/fix.patch", patch("file", "unpatched", "url"))
    copy = 'cat file lib/file 2>/dev/null >"$PREFIX/file" || true'
    components = {
        "a": component(
            copy, version="1", url=web.url + "/url-{version}.tar.gz", patches=["fix.patch"]
        ),
        "b": component(copy, git=f"{web.url}/outer.git", tag="v1"),
        "c": component(copy, file="bundle.tar.xz"),
        "d": component(copy, path="tree"),
    }
    project.recipe(bases.new(parent="tools"), components=components)
    expected = "url\ngit\nsubmodule\nprivate\npath"

    assert project.run("lock", "app", "--source-dir=private").code == 0
    project.run("render", "app").expect(0)
    project.write("dockerfiles/app/private/bundle.tar.xz", project.files()["private/bundle.tar.xz"])
    command = ["docker", "build", "--no-cache", "--force-rm", "--network=host", "dockerfiles/app"]
    env = project.environment(DOCKER_BUILDKIT="0")
    with subprocess.Popen(
        command, cwd=project.folder, env=env, stdout=subprocess.PIPE, text=True
    ) as plain:
        ours = project.build("--locked", "--parallel=4").expect(0)
        said = plain.communicate()[0]
    *stages, image = re.findall(r"(?m)^ ---> ([0-9a-f]{12})$", said)
    bases.also_remove(stages)
    assert plain.returncode == 0, said
    assert docker.run(ours.recipe["image"], "cat /opt/?/file") == expected
    assert docker.run(image, "cat /opt/?/file") == expected


def test_a_secret_chooses_buildx_and_reaches_no_log_or_layer(project, base, buildx, engine):
    script = 'cat /run/secrets/TOKEN; wc -c </run/secrets/TOKEN >"$PREFIX/length"'
    project.recipe(base, components={"a": component(script, secrets=["TOKEN"])})
    project.build().expect(2, "a needs the secret TOKEN")
    project.build("--builder=sdk", TOKEN="s3cret").expect(2, "needs BuildKit")
    built = project.build(TOKEN="s3cret", DOCKER_CONFIG=buildx).expect(0)
    image, log = built.recipe["image"], Path(built.step("a")["log"]).read_text()
    assert docker.run(image, "cat /opt/a/length") == "6"
    assert "***" in log
    assert "s3cret" not in log + built.err + str(engine.api.history(image)) + str(
        engine.api.inspect_image(image)
    )
    assert project.run("plan", "app", "--json", TOKEN="another").built == set()


@pytest.mark.parametrize(
    "copy", ["COPY . /app/", "RUN --mount=type=bind,target=/src cp -r /src /app"]
)
def test_a_users_dockerfile_is_the_last_step_and_is_checked(
    project, base, buildx, repository, copy
):
    project.env["DOCKER_CONFIG"] = buildx
    project.write("app/Dockerfile", f"ARG STACK\nFROM ${{STACK}}\n{copy}\n")
    for name, text in {".dockerignore": "*.key", "private.key": "", "main": "one"}.items():
        project.write(f"app/{name}", text)
    check = {"name": "has it", "run": "test ! -e /app/private.key; cat /app/main", "expect": "one"}
    project.recipe(base, dockerfile="../app/Dockerfile", checks=[check])
    project.build("--push", "--repository", repository).expect(0)
    assert (
        project.run("diff", f"{repository}:app", "app", "--json").json["diffs"][0]["rebuilds"] == []
    )
    project.write("app/main", "two")
    plan = project.run("plan", "app", "--json")
    assert (plan.actions, plan.step("image.own")["reason"]) == (
        {"image": "cached", "image.own": "build"},
        "its folder changed",
    )


def test_an_engine_without_the_classic_builder_gets_buildx(project, base, buildx):
    response = mock.Mock(status_code=400)
    gone = APIError("", response, "the classic builder has been removed")
    project.recipe(base, components={"a": component()})
    with mock.patch("docker.APIClient.build", side_effect=gone):
        project.build("--step=a", "--builder=sdk").expect(6, "no classic builder")
        assert project.build("--step=a", DOCKER_CONFIG=buildx).expect(0).built == {"a"}


def test_buildx_leaves_a_continuation_line_as_it_is_and_refuses_a_named_network(
    project, base, buildx
):
    project.env |= {"DOCKER_CONFIG": buildx, "IMAGEBUILD_BUILDER": "buildx"}
    project.write("app/Dockerfile", "ARG STACK\nFROM $STACK\nRUN echo >/text \\\nFROM here\n")
    project.recipe(base, dockerfile="../app/Dockerfile")
    project.build("--network=mine").expect(2, "cannot build on the network 'mine'")
    project.build("--network=mine", "--builder=sdk").expect(6, "docker network ls")
    built = project.build("--network=bridge").expect(0)
    assert docker.run(built.recipe["image"], "cat /text") == "FROM here"
