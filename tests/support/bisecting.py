"""A component whose commits are good or bad by the text of one file."""

from tests.support.project import component

BUILD = 'test ! -e broken; cp -r . "$PREFIX/source"'
WORKS = {"name": "works", "run": 'cat "$PREFIX/source/state"', "expect": "^fine"}


def library(repository, **keys):
    return component(BUILD, git=str(repository), checks=[WORKS]) | keys


def history(repository, count, guilty, broken=()):
    """Make commits 0 to `count`, with the tags v1 and v2 at the ends, and return their ids."""
    made = []
    for number in range(count + 1):
        files = {"number": str(number), "state": "fine" if number < guilty else "faulty"}
        (repository.folder / "broken").unlink(missing_ok=True)
        if number in broken:
            files["broken"] = ""
        tag = {0: "v1", count: "v2"}.get(number)
        made.append(repository.commit(files, tag))
    return made


def found(result):
    culprit = result.json["culprit"]
    return culprit["component"], culprit["good"], culprit["bad"]


def nightly(project, tag, *options):
    built = project.build("--push", "--refresh", f"--tag={tag}", *options).expect(0).recipe
    return built["tags"][0]
