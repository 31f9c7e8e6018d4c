"""Each Dockerfile of tests/dockerfiles and its imported recipe give the same image."""

import pytest

from tests.support import by_difference


@pytest.fixture(scope="module")
def upstream(engine, tmp_path_factory):
    with by_difference.upstream(tmp_path_factory.mktemp("upstream")) as made:
        yield made


@pytest.mark.parametrize("name", by_difference.NAMES)
def test_the_same_files_variables_and_programs(project, bases, upstream, name):
    by_difference.assert_same_image(project, bases, upstream, name)


@pytest.mark.parametrize("name", ["folders-and-links-replaced", "under-the-bases-workdir"])
def test_on_each_builder(project, bases, upstream, builder, name):
    project.env |= builder
    by_difference.assert_same_image(project, bases, upstream, name)
