"""`version_is` in the script templates of a catalogue entry."""

import pytest

from imagebuild.errors import RecipeError
from imagebuild.recipe.loading.project import Project


def build_script(project, argument, version):
    template = f"echo {{% if version_is({argument}) %}}yes{{% else %}}no{{% endif %}} >log\n"
    project.write("recipes/components/tool/component.yaml", "description: A tool.\n")
    project.write("recipes/components/tool/build.sh.j2", template)
    path = project.recipe(components={"tool": {"version": version} if version else {}})
    [stack] = Project(path.parent).load("app").stacks
    return stack.components["tool"].build


@pytest.mark.parametrize(
    ("bounds", "version", "answer"),
    [(">=2", "1.0", "no"), ("<2", "1.0", "yes"), (">=2", None, "yes"), ("<2", None, "no")],
)
def test_an_unknown_version_counts_as_the_newest(project, bounds, version, answer):
    assert build_script(project, repr(bounds), version).split() == ["echo", answer, ">log"]


@pytest.mark.parametrize("version", ["1.0", None])
@pytest.mark.parametrize("argument", ["'7.1'", "'>=seven'", "'<'", "''", "7.1"])
def test_a_malformed_range_is_refused_even_without_a_version(project, argument, version):
    with pytest.raises(RecipeError, match="is not a range of versions") as raised:
        build_script(project, argument, version)
    assert raised.value.problems[0].where.endswith("build.sh.j2")
