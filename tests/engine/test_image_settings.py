"""A recipe's `image`, as it is built and in the rendered Dockerfile."""

import pytest

from demo import engine as plain_docker
from tests.support import docker

BASE = 'USER daemon\nWORKDIR /tmp\nENTRYPOINT ["false"]\nCMD ["of the base"]'
WORKDIR = '/a "b"/$c'
IMAGE = {"entrypoint": ["echo", "it's $HOME\n"], "workdir": WORKDIR, "user": "nobody:daemon"}


def assert_as_the_recipe_says(image):
    config = docker.client().api.inspect_image(image)["Config"]
    settings = [config.get(name) or None for name in ("Entrypoint", "Cmd", "WorkingDir", "User")]
    assert settings == [IMAGE["entrypoint"], None, WORKDIR, IMAGE["user"]]
    assert docker.run(image, "stat -c '%U:%G %a' . ..") == "nobody:daemon 755\nroot:root 755"


@pytest.mark.parametrize("builder", ["default", "buildx"], indirect=True)
def test_appending_and_a_builder_give_the_same_settings(project, bases, builder):
    project.recipe(bases.new(BASE), image=IMAGE)
    assert_as_the_recipe_says(project.build(**builder).expect(0).recipe["image"])


def test_the_rendered_dockerfile_gives_them_on_the_classic_builder(project, bases):
    base = bases.new(BASE)
    project.recipe(base, image=IMAGE)
    project.run("render", "app").expect(0)
    plain_docker.build(project.folder / "dockerfiles/app", f"{base}-rendered")
    assert_as_the_recipe_says(f"{base}-rendered")


def test_a_user_that_the_image_lacks_fails_the_build(project, base):
    project.recipe(base, image={"user": "app"})
    project.build().expect(4, "names the user app, which is not in the image's /etc/passwd")
