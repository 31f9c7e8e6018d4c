from tests.support import docker
from tests.support.servers import Proxy
from tests.support.wheels import Index, python_base


def test_packages_of_a_sites_own_index_reach_only_a_private_cache(project, bases, cache, web):
    index = Index(web)
    index.add_wheel("inhouse", "1")
    project.recipe(python_base(bases, web), pip=["inhouse"], pip_index=index.url)
    project.build("--step=image.pip", "--cache", cache).expect(0, "may not be on PyPI")
    assert cache.tags() == {"is-public"}

    with Proxy(cache.address, {"writer:password": "pull,push"}, "Bearer") as proxy:
        account = {"REGISTRY": proxy.address, "USERNAME": "writer", "PASSWORD": "password"}
        project.env |= {f"IMAGEBUILD_PUSH_{part}": text for part, text in account.items()}
        for action in ("built", "cached"):
            bases.forget()
            built = project.build("--step=image.pip", f"--cache={proxy.address}/{cache.path}")
            step = built.expect(0).step("image.pip")
            assert step["action"] == action
    image = f"imagebuild.local/image.pip:{step['key']}"
    assert docker.run(image, "python3 -m inhouse") == "inhouse 1"
