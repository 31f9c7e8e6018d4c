"""`history` answers for what earlier versions really published. It needs the git history."""

import shutil
import subprocess

from demo import debian
from tests.support.project import ROOT, component, finished


def test_releases_of_every_format_are_searched(project, bases, repository, tmp_path):
    base = bases.new(parent=debian.ensure_image())
    project.env["IMAGEBUILD_REPOSITORY"] = str(repository)
    for commit, recipe, version in [
        ("751bec8", "retired", "1.15.0"),
        ("63becdb", "app", "1.17.0"),
        (None, "app", "1.18.0"),
    ]:
        code = tmp_path / commit if commit else ROOT
        if commit:
            subprocess.run(["git", "archive", "-o", f"{code}.tar", commit], cwd=ROOT, check=True)
            shutil.unpack_archive(f"{code}.tar", code)
        project.recipe(base, recipe, components={"tool": component(version=version)})
        env = project.environment(PYTHONPATH=str(code))
        finished(project.start("build", recipe, "--push", env=env)).expect(0)
    shutil.rmtree(project.folder / "recipes")

    def versions(query, *warning):
        found = project.run("history", "--all", "--json", "--contains", query).expect(0, *warning)
        assert not found.json["undecided"]
        return [(each["recipe"], each["components"]["tool"]) for each in found.json["releases"]]

    assert versions("tool<1.18") == [("app", "1.17.0"), ("retired", "1.15.0")]
    assert len(versions("libc6>=2.30")) == 3
    assert versions("glibc", "2 of 3 releases have an older SBOM") == [("app", "1.18.0")]
    project.run("history", "retired", "--html=page.html").expect(0)
