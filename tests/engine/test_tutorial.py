"""The commands of docs/tutorial.md, as bash runs them, on a real engine and registry."""

import re
import shlex
import subprocess
import sys

from tests.support.project import ROOT

PREAMBLE = f"""
imagebuild() {{ {shlex.quote(sys.executable)} -m imagebuild "$@"; }}
git config --global user.name Reader
git config --global user.email reader@example.org
"""


def test_the_tutorial_releases_two_versions_and_goes_back(project, published_base, repository):
    page = (ROOT / "docs/tutorial.md").read_text()
    script = "".join(re.findall(r"```sh\n(.*?)```", page, re.DOTALL))
    # A line that is only a comment quotes the output of the command before it.
    quoted = re.findall(r"^# (.+)$", script, re.MULTILINE)

    ran = subprocess.run(
        ["bash", "-euc", PREAMBLE + script],
        cwd=project.folder,
        env=project.environment(BASE=published_base, IMAGEBUILD_REPOSITORY=str(repository)),
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        timeout=240,
        check=False,
    )

    assert ran.returncode == 0, ran.stdout
    assert quoted
    unread = ran.stdout
    for text in quoted:
        _, found, unread = unread.partition(text)
        assert found, f"{text!r} is not in its place in:\n{ran.stdout}"
    released = project.run("inspect", f"{repository}:hello", "--json").expect(0).json
    assert released["components"]["greeter"]["version"] == "1.0"
    assert len(released["releases"]) == 2
