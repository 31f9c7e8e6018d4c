"""Registry that refuse where others say "not found", as proxies written from their source."""

import re
from urllib.parse import unquote

import pytest

from imagebuild.errors import RegistryError
from imagebuild.oci.reference import Reference
from imagebuild.oci.registry import Registry
from tests.support.project import component
from tests.support.registry import Repository
from tests.support.servers import Proxy, error

ACCOUNTS = {"writer:s3cret": "pull,push", "reader:s3cret": "pull"}


class Quay(Proxy):
    """A token gives no right to a repository that does not exist. One for a push creates it."""

    def __init__(self, upstream):
        super().__init__(upstream, ACCOUNTS, "Bearer")
        self.created = set()

    def _token(self, request):
        answer = super()._token(request)
        for rights in self.tokens.values():
            self.created |= {path for path, action in rights if action == "push"}
            rights -= {right for right in rights if right[0] not in self.created}
        return answer


class Artifactory(Proxy):
    """A virtual repository with a member that the account may not read."""

    def __init__(self, upstream):
        super().__init__(upstream, ACCOUNTS, "Bearer")

    def answer(self, request, body):
        status, headers, content = super().answer(request, body)
        if status == 404 and re.search(r"/manifests/[^:]+$", unquote(request.path)):
            return 403, {}, error("UNAUTHORIZED", "The client does not have permission")
        return status, headers, content


def account(proxy, user="writer", password="s3cret"):
    parts = {"REGISTRY": proxy.address, "USERNAME": user, "PASSWORD": password}
    return {f"IMAGEBUILD_PUSH_{name}": text for name, text in parts.items()}


@pytest.fixture
def look_up(monkeypatch, repository):
    def digest(proxy, tag, **who):
        for name, text in account(proxy, **who).items():
            monkeypatch.setenv(name, text)
        reference = Reference.parse(f"{proxy.address}/{repository.path}:{tag}")
        return Registry(print, lambda _: False).digest(reference)

    return digest


@pytest.mark.parametrize("kind", [Quay, Artifactory])
def test_a_first_release_and_a_first_use_of_the_cache_work(project, base, repository, cache, kind):
    project.recipe(base, components={"a": component()})
    with kind(repository.address) as proxy:
        target, shared = (Repository(proxy.address, each.path) for each in (repository, cache))
        options = ["--push", "--repository", target, "--cache", shared, "--no-ccache"]
        built = project.build(*options, **account(proxy)).expect(0)
    assert repository.digest("app") == built.recipe["digest"]
    assert cache.tags()


@pytest.mark.parametrize("kind", [Quay, Artifactory])
@pytest.mark.parametrize("who", [{"password": "wrong"}, {"user": "reader"}])
def test_only_an_account_that_may_push_takes_a_refusal_for_absence(repository, look_up, kind, who):
    with kind(repository.address) as proxy:
        with pytest.raises(RegistryError) as raised:
            look_up(proxy, "missing", **who)
        assert "its password" in raised.value.problems[0].remedy
        assert look_up(proxy, "missing") is None


@pytest.mark.parametrize("status", [401, 403])
@pytest.mark.parametrize("refused", ["manifests/", "(manifests|tags)/"])
def test_a_tag_that_exists_is_never_taken_for_absent(
    bases, base, repository, look_up, status, refused
):
    bases.publish(base, f"{repository}:record")
    with Proxy(repository.address, ACCOUNTS) as proxy:
        proxy.fail(f"(GET|HEAD) .*/{refused}", status, times=99)
        with pytest.raises(RegistryError, match=f"HTTP {status}"):
            look_up(proxy, "record")


def test_a_tag_on_a_later_page_is_not_taken_for_absent(bases, base, repository, look_up):
    bases.publish(base, f"{repository}:record")
    with Proxy(repository.address, ACCOUNTS) as proxy:
        proxy.fail("HEAD .*/manifests/", 403)
        link = {"Link": f'</v2/{repository.path}/tags/list?last=a>; rel="next"'}
        proxy.fail("GET .*/tags/list", 200, headers=link, body=b'{"tags": ["a"]}')
        with pytest.raises(RegistryError, match="HTTP 403"):
            look_up(proxy, "record")


@pytest.mark.parametrize(
    ("message", "policy"),
    [
        ("The image is not signed by cosign.", "signed images only"),
        ("current image cannot be pulled due to configured policy", "Prevent vulnerable images"),
    ],
)
def test_a_policy_of_harbor_is_named_with_the_way_round(repository, look_up, message, policy):
    with Proxy(repository.address) as proxy:
        proxy.fail("/manifests/", 412, body=error("PROJECTPOLICYVIOLATION", message), times=99)
        with pytest.raises(RegistryError, match=message) as raised:
            look_up(proxy, "candidate")
    assert raised.value.status == 412
    assert re.search(f"{policy}.*a project without", raised.value.problems[0].remedy)
