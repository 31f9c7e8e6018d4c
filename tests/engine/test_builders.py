"""One stack, built by each builder."""

import json
import subprocess
import tarfile
from dataclasses import dataclass
from pathlib import Path

import pytest

from tests.support import docker
from tests.support.project import Project, Result, finished
from tests.support.sources import patch

pytestmark = pytest.mark.xdist_group("builders")

AWKWARD = 'it\'s "quoted" \\ $HOME `id` # not a comment'
PROXY = "http://proxy.invalid:3128"
FILES = ["rccl_2.22~22.04.deb", "a b [1] (copy).txt", '$HOME\'s "*".é', "plain.txt"]
MANIFEST = "/etc/imagebuild/manifest.json"
BASE = r"""
SHELL ["bash", "-c"]
RUN mkdir /old && cd /old && mkdir -p gone/sub moved/sub emptied to-file to-link/sub \
 && install -d -o 7 -g 8 -m 750 owned owned/below \
 && for name in file mode same-size to-folder '[*] odd' \
    {gone,moved,to-link}/sub/a {emptied,to-file}/a; do echo old >"$name"; done
ENV AROUND=base REPLACED=base
USER nobody
WORKDIR /tmp
SHELL ["env", "VIA=shell", "bash", "-c"]
ENTRYPOINT ["true"]
CMD ["given"]
"""
RECIPE = rf"""
description: A small stack
base: {{image: unset}}
env:
  AWKWARD: {json.dumps(AWKWARD)}
  NUMBER: 1.20
  SWITCH: ON
  EMPTY: ""
  AROUND: "first:$AROUND:last"
  REPLACED: ours
  UNSET: "first:$UNSET"
labels: {{org.example.note: {json.dumps(AWKWARD)}}}
components:
  lib:
    version: 1.20
    path: src
    patches: [two.patch]
    files: {json.dumps(FILES, ensure_ascii=False)}
    build_output: true
    build: |
      mkdir "$PREFIX/bin" "$PREFIX/files"
      cp "$FILES"/*.{{deb,txt,é}} "$PREFIX/files" # A check names rccl_2.22~22.04.deb too.

      # A comment, a blank line and a heredoc.
      cat >"$PREFIX/bin/say" <<SCRIPT
      #!/bin/sh

      echo $(cat secret-source.txt) $VERSION
      SCRIPT
      chmod +x "$PREFIX/bin/say"
      echo private >"$OUT/build-only.h"
      install -o 7 -g 8 -m 4711 /dev/null "$PREFIX/setuid"
      echo "$http_proxy $SOURCE_DATE_EPOCH" >"$PREFIX/given"
    finish: touch /old/first-finish
    checks:
      - {{name: says, run: say, expect: 'two 1\.20'}}
      - {{name: has its file, run: 'test -f "$FILES/rccl_2.22~22.04.deb"'}}
  tool:
    needs: [lib]
    build: echo "$(say) $(cat "$LIB_OUT/build-only.h") $LIB_PREFIX $JOBS" >"$PREFIX/saw"
  app:
    kind: system
    needs: [tool]
    build: cp "$TOOL_PREFIX/saw" "$OUT/wheel"
    files: {json.dumps(FILES, ensure_ascii=False)}
    install: |
      mkdir /files && cp "$FILES"/*.{{deb,txt,é}} /files
      cp "$OUT/wheel" /etc/app
      echo "$http_proxy $SOURCE_DATE_EPOCH $VIA $(say)" >/tmp/given
      cd /old
      rm -r file '[*] odd' gone emptied to-folder to-file to-link
      mkdir emptied to-folder
      install -d -g 8 -m 2770 empty
      touch to-file owned/below/new
      mv moved renamed
      ln -s renamed to-link
      ln -s nowhere dangling
      chmod 600 mode
      echo new >same-size
      install -o 7 -g 8 -m 6755 /dev/null setuid
      ln same-size hard-link
      touch -- -rf @ $'new\nline' $'not-utf8-\xff' 'a b]$(c)\' .hidden "$(printf %0200d 1)"
    finish: rm /old/renamed/sub/a /old/first-finish
check_exceptions: [/old]
checks:
  - {{name: as the image's user, tier: static, run: id -u, expect: ^65534$}}
"""


@dataclass
class Built:
    result: Result
    config: dict
    history: list
    files: dict
    added_paths: set

    def text(self, path):
        return self.files[path].content.decode().strip()


@pytest.fixture(scope="module")
def stack(engine, tmp_path_factory):
    """The project, its bases, and the one that it builds on."""
    project = Project(tmp_path_factory.mktemp("built"))
    project.write("recipes/src/secret-source.txt", "one\n")
    project.write("recipes/two.patch", patch("secret-source.txt", "one", "two"))
    project.write("recipes/app.yaml", RECIPE)
    for name in FILES:
        project.write(f"recipes/{name}", name)
    with docker.Bases() as bases:
        yield project, bases, bases.new(BASE)


@pytest.fixture(scope="module")
def builds(stack, engine, buildx):
    """What each builder has made. The engine is left with the images of the default one."""
    project, bases, base = stack
    docker_config = Path(project.env["DOCKER_CONFIG"])
    docker_config.mkdir()
    (docker_config / "cli-plugins").symlink_to(Path(buildx, "cli-plugins"))
    proxies = {"proxies": {"default": {"httpProxy": PROXY}}}
    (docker_config / "config.json").write_text(json.dumps(proxies))
    made = {}
    for builder in ("classic", "buildx", "default"):
        bases.forget()
        chosen = [] if builder == "default" else [f"--builder={builder}"]
        result = project.build(f"--set=base.image={base}", "--jobs=3", *chosen).expect(0)
        assert result.built == {"lib", "tool", "app"}
        image = result.recipe["image"]
        config, history = engine.api.inspect_image(image)["Config"], engine.api.history(image)
        paths = docker.added_paths(image)
        made[builder] = Built(result, config, history, docker.files(image), paths)
    return made


@pytest.fixture(params=["default", "classic", "buildx"])
def built(request, builds):
    return builds[request.param]


@pytest.fixture
def run(stack, builds):
    """Runs a command on what the default builder has made."""
    project, _, base = stack
    return lambda *words: project.run(*words, "--json", f"--set=base.image={base}").expect(0)


def test_the_image_holds_each_component_with_what_it_was_told(built):
    assert built.text("/etc/app") == "two 1.20 private /opt/lib 3"
    assert built.text("/opt/lib/given") == f"{PROXY} 946684800"
    assert built.text("/tmp/given") == f"{PROXY} 946684800 shell two 1.20"


def test_files_keep_their_names(built):
    for folder in ("/opt/lib/files", "/files"):
        assert [built.text(f"{folder}/{name}") for name in FILES] == FILES
    assert built.result.check("has its file")["result"] == "pass"


def test_it_passes_its_checks_past_the_entry_point(built):
    assert built.result.check("says")["detail"] == "two 1.20"
    assert built.result.check("as the image's user")["result"] == "pass"


def test_it_keeps_the_settings_of_its_base_and_the_text_of_its_recipe(built):
    config = built.config
    kept = [config[key] for key in ("User", "WorkingDir", "Entrypoint", "Cmd")]
    assert kept == ["nobody", "/tmp", ["true"], ["given"]]
    assert {f"AWKWARD={AWKWARD}", "NUMBER=1.20", "SWITCH=ON", "EMPTY="} < set(config["Env"])
    assert {"AROUND=first:base:last", "REPLACED=ours", "UNSET=first"} < set(config["Env"])
    assert "LD_LIBRARY_PATH=/opt/tool/lib:/opt/lib/lib" in config["Env"]
    names = {variable.partition("=")[0] for variable in config["Env"]}
    assert not names & {"JOBS", "http_proxy", "SOURCE_DATE_EPOCH"}
    assert config["Labels"]["org.example.note"] == AWKWARD
    assert config["Labels"]["org.opencontainers.image.description"] == "A small stack"


def test_it_keeps_the_history_of_its_base(built, stack, engine):
    def entries(history):
        return [(each["CreatedBy"], each["Size"]) for each in history]

    of_base = entries(engine.api.history(stack[2]))
    assert entries(built.history)[-len(of_base) :] == of_base


def test_it_describes_itself(built):
    described = json.loads(built.text(MANIFEST))["components"]["lib"]
    assert (described["version"], described["key"]) == ("1.20", built.result.step("lib")["key"])
    assert described["patches"][0]["name"] == "two.patch"


def test_it_has_no_source_and_no_build_output_in_any_layer(built):
    names = {Path(path).name for path in built.added_paths}
    assert "say" in names
    assert not names & {"secret-source.txt", "build-only.h"}


@pytest.mark.parametrize("other", ["classic", "buildx"])
def test_every_builder_gives_the_same_keys_settings_and_files(builds, other):
    def keys(built):
        return {step["name"]: step["key"] for step in built.result.recipe["steps"]}

    def settings(built):
        labels = {**built.config["Labels"], "imagebuild.manifest": "names the components' images"}
        return sorted(built.config["Env"]), labels, built.config["Shell"]

    def files(built):
        # On fuse-overlayfs, the classic builder does not see that a folder was made anew.
        unequal = (MANIFEST, "/old/emptied/a")
        return {path: file for path, file in built.files.items() if path not in unequal}

    for view in (keys, settings, files):
        assert view(builds["default"]) == view(builds[other])


def test_an_appended_layer_has_every_kind_of_change(builds):
    files = builds["default"].files
    left = {path.removeprefix("/old/") for path in files if path.startswith("/old/")}
    assert left == {
        *("emptied", "empty", "to-folder", "to-file", "to-link", "dangling", "mode", "setuid"),
        *("renamed", "renamed/sub", "owned", "owned/below", "owned/below/new"),
        *("same-size", "hard-link", "-rf", "@", "new\nline", "not-utf8-\udcff", "a b]$(c)\\"),
        *(".hidden", f"{1:0200}"),
    }
    assert files["/old/same-size"].kind == tarfile.LNKTYPE
    assert files["/old/hard-link"].content == b"new\n"
    for path, mode, owner in (
        ("/tmp", 0o1777, (0, 0)),
        ("/old/mode", 0o600, (0, 0)),
        ("/old/owned", 0o750, (7, 8)),
        ("/old/empty", 0o2770, (0, 8)),
        ("/old/setuid", 0o6755, (7, 8)),
        ("/opt/lib/setuid", 0o4711, (7, 8)),
    ):
        assert (files[path].mode & 0o7777, files[path].owner) == (mode, owner), path


def test_nothing_temporary_is_left(builds, stack):
    assert not stack[1].containers() + stack[1].temporary_names()


def test_it_is_not_built_again(builds, run):
    again = run("build", "app")
    assert set(again.actions.values()) == {"cached"}
    assert again.recipe["image"] == builds["default"].result.recipe["image"]


@pytest.mark.parametrize(
    ("setting", "rebuilt", "step", "reason"),
    [
        ("lib.version=1.21", {"lib", "tool", "app"}, "lib", "version changed"),
        ("lib.patches=[]", {"lib", "tool", "app"}, "tool", "lib changed"),
        ("app.build=touch $OUT/wheel", {"app"}, "app", "app's build script changed"),
        ("app.install=ls $(echo $FILES)", set(), "app.install", "app's install script changed"),
        ("env.NUMBER=2", set(), "image", "changed"),
    ],
)
def test_a_plan_has_only_what_a_change_needs(run, setting, rebuilt, step, reason):
    plan = run("plan", "app", "--set", setting)
    assert plan.built == rebuilt
    assert plan.step(step)["action"] == "build"
    assert reason in plan.step(step)["reason"]


@pytest.mark.usefixtures("builds")
@pytest.mark.parametrize(
    ("step", "script", "said"),
    [
        (
            "lib",
            'echo "$(pwd) $PREFIX $VERSION $(cat secret-source.txt)"',
            "/imagebuild/lib/source /opt/lib 1.20 two",
        ),
        ("app.install", 'echo "$(id -u) $(ls) $SOURCE_DATE_EPOCH"', "0 wheel 946684800"),
    ],
)
def test_a_shell_opens_where_a_script_runs(stack, step, script, said):
    project, _, base = stack
    process = project.start("shell", "app", step, f"--set=base.image={base}", stdin=subprocess.PIPE)
    shell = finished(process, f"{script}; exit 9")
    assert (shell.code, shell.out) == (9, f"{said}\n")
