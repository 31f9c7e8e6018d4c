"""`dev`, on a base with nothing but bash. tests/real/test_dev.py has it with real compilers."""

import os
import signal
import subprocess

from tests.support import hosts, remote
from tests.support.developing import developer as developer
from tests.support.docker import wait_for
from tests.support.project import component, finished
from tests.support.sources import archive

COPIES = 'cp -a . "$PREFIX"'
# As make would, it redoes a file only if that is newer than what was made from it.
MAKES = """
for file in *.in; do
    if [[ $file -nt ${file%.in}.out ]]; then
        echo "making $file"
        cat "$file" >"${file%.in}.out"
        [[ ! -e hold ]] || sleep 600
        ! grep -q wrong "$file" || exit 3
    fi
    cp "${file%.in}.out" "$PREFIX"
done
"""


def test_only_the_edits_are_compiled_and_nothing_of_it_is_kept_elsewhere(
    developer, base, bases, web, cache
):
    project = developer.project
    url = web.add("lib.tar.gz", archive({"a.in": "released\n", "b.in": "b\n"}))
    lib = component(f"{MAKES}\ntouch litter", url=url, rebuild=MAKES)
    user = component('cp "$LIB_PREFIX/a.out" "$PREFIX"', needs=["lib"])
    project.recipe(base, components={"lib": lib, "user": user}, env={"OF_RECIPE": "set"})
    developer.write({"a.in": "first\n", "b.in": "b\n"})
    options = ("--source=lib=lib", f"--cache={cache}")
    reads = "cat /opt/lib/a.out /opt/user/a.out; echo $OF_RECIPE"
    assert developer.sees(reads, *options) == ["first", "released", "set"]
    assert developer.run("shell", "app", "image", "-c", reads).out == "released\nreleased\nset\n"
    images = {each["Id"] for each in bases.made()}
    (web.folder / "lib.tar.gz").unlink()  # No lock has its pin, and yet it is not needed again.

    # The size is the same, and so is the time.
    times = developer.path("a.in").stat()
    developer.write({"a.in": "other\n", "c.in": "added\n"})
    os.utime(developer.path("a.in"), ns=(times.st_atime_ns, times.st_mtime_ns))
    files = project.files()
    ran = developer.dev(f"{reads}; echo aside >&2; exit 42", *options)
    ran.expect(42, "aside", "not compiled again, though they need lib: user")
    assert ran.out == "other\nreleased\nset\n"
    assert developer.scripts_run() == ["rebuild"]
    assert [line for line in developer.log().splitlines() if "making" in line] == [
        "making a.in",
        "making c.in",
    ]

    assert project.files() == files
    assert not list(project.folder.rglob("*.lock"))
    assert {each["Id"] for each in bases.made()} == images
    assert not cache.tags()
    assert project.run("plan", "app", "--source=lib=lib", "--json").built == {"lib", "user"}

    idle = developer.run("dev", "app", "lib", *options, "--", "echo", "--debug", "$x y")
    assert (idle.out, "built" in idle.err) == ("--debug $x y\n", False)


def test_no_failure_interrupt_or_other_run_leaves_a_stale_result(developer, base):
    project = developer.project
    project.recipe(base, components={"lib": component(MAKES, path="../lib", rebuild=MAKES)})
    developer.write({"a.in": "one\n"})
    # With no command it is a shell. This one stays open, and keeps the result that it began with.
    shell = project.start("dev", "app", "lib", stdin=subprocess.PIPE)
    try:
        print("cat /opt/lib/a.out", file=shell.stdin, flush=True)
        assert shell.stdout.readline() == "one\n"

        developer.write({"a.in": "wrong\n"})
        assert developer.dev("echo ran").expect(4, "exit status 3", "making a.in").out == ""
        developer.write({"a.in": "cut off\n", "hold": ""})
        killed = project.start("dev", "app", "lib", "--", "true")
        try:
            wait_for(lambda: sum("making" in log for log in logs(project)) == 3)
        finally:
            killed.send_signal(signal.SIGKILL)
        finished(killed)

        developer.path("hold").unlink()
        developer.write({"a.in": "one\n", "b.in": "two\n"})
        both = [
            project.start("dev", "app", "lib", "--", "bash", "-c", "cat /opt/lib/*") for _ in "ab"
        ]
        results = [finished(each).expect(0) for each in both]
        assert [each.out for each in results] == ["one\ntwo\n"] * 2
        assert sum("built" in each.err for each in results) == 1

        project.run("gc", "--older-than=0").expect(0, f"{developer.trees()[0]} is in use")
    finally:
        assert finished(shell, "ls /opt/lib; exit 7\n").expect(7).out == "a.out\n"


def logs(project):
    return (log.read_text() for log in project.home.glob("logs/*/app/lib*.log"))


def test_the_tree_has_what_a_new_one_would_after_patches_and_prepare(developer, base):
    project = developer.project
    project.write("recipes/fix.patch", "--- a/patched\n+++ b/patched\n@@ -1 +1 @@\n-old\n+new\n")
    prepare = "echo more >>prepared; mkdir made; cat input >made/copy; export FLAG=on"
    script = f'{COPIES}; echo "$FLAG" >"$PREFIX/flag"'
    lib = component(script, path="../lib", rebuild=script, prepare=prepare, patches=["fix.patch"])
    project.recipe(base, components={"lib": lib})
    developer.write({"patched": "old\n", "prepared": "p1\n", "input": "i1\n", "run": "echo ran\n"})
    developer.write({"gone/file": "", "kind": ""})
    developer.path("link").symlink_to("input")
    developer.sees("true")

    developer.write({"patched": "old\nedit\n", "prepared": "p2\n", "input": "i2\n"})
    developer.path("run").chmod(0o700)
    for name in ("link", "kind", "gone/file"):
        developer.path(name).unlink()
    developer.path("link").symlink_to("patched")
    developer.write({"kind/-a b\n*": "odd\n"})
    reads = "cd /opt/lib; cat link prepared made/copy flag kind/*; ./run; ls gone"
    assert developer.sees(reads) == ["new", "edit", "p2", "more", "i2", "on", "odd", "ran"]
    assert developer.scripts_run() == ["rebuild"]


def test_a_new_base_starts_a_new_tree_on_a_remote_engine_and_gc_takes_both(
    developer, bases, tmp_path
):
    project = developer.project
    lib = component(f'{COPIES}; echo "$ON" >>ran; cp ran "$PREFIX"', path="../lib")
    project.recipe(bases.new(ON="first"), components={"lib": lib})
    developer.write({"file": "one\n"})
    with remote.over_tls(tmp_path) as env:
        developer.dev("true", **env).expect(0)
        developer.write({"file": "two\n"})
        reads = "cat /opt/lib/{file,ran}"
        assert developer.dev(reads, **env).out.split() == ["two", "first", "first"]
        other = f"--set=base.image={bases.new(ON='second')}"
        assert developer.dev(reads, other, **env).out.split() == ["two", "second"]
    assert str(project.folder).encode() not in (tmp_path / "sent").read_bytes()

    assert project.run("gc", "--json").json["removed"] == []
    trees = developer.trees()
    removed = project.run("gc", "--older-than=0", "--json").expect(0).json["removed"]
    assert sorted(e["name"] for e in removed if e["kind"] == "tree" and e["size"]) == trees
    assert (len(trees), developer.trees(), bases.containers()) == (2, [], [])


def test_a_system_component_is_installed_and_the_command_gets_the_gpus_and_nics(
    developer, base, bases
):
    project = developer.project
    root = hosts.make(project, ["gfx90a"])
    (root / "dev/infiniband").mkdir()
    (root / "dev/infiniband/uverbs0").symlink_to("/dev/full")
    lib = {"kind": "system", "path": "../lib", "build": 'cp * "$OUT"', "install": "cp -r . /srv"}
    project.recipe(base, components={"lib": lib})
    developer.write({"old": ""})
    project.build().expect(0)
    images = {each["Id"] for each in bases.made()}
    developer.path("old").rename(developer.path("new"))
    devices = ["/dev/dri/renderD128", "/dev/infiniband/uverbs0", "/dev/kfd"]
    assert developer.sees(f"ls /srv; ls {' '.join(devices)}") == ["new", *devices]
    assert {each["Id"] for each in bases.made()} == images
