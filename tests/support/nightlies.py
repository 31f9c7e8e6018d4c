"""A repository with a line of four nightlies, and a `prune` of it that is cut at some request."""

import uuid

from imagebuild.oci.registry import Registry
from tests.support.crash_points import _Breaking
from tests.support.registry import Repository
from tests.support.releases import Releases, _Recorder
from tests.support.servers import Proxy

LINE = "--tag={recipe}-{date}"


class Breaking(_Breaking, Proxy):
    pass


class Nightlies(Releases):
    """`digests` are oldest first. Each was released as app-2027010N and app-nightly.

    The first has failed its fabric check since, and the second was withdrawn.
    """

    def __init__(self, address, base, folder):
        self.address, self.base, self.folder = address, base, folder
        self._original = Repository(address, f"tests/{uuid.uuid4().hex[:12]}")
        self.digests = []
        with _Recorder(address) as recorder:
            site = self._site(self._original, recorder)
            for number in (1, 2, 3, 4):
                self.digests.append(release(site, number).expect(0).recipe["digest"])
                if number == 2:
                    site.run("rollback", "--tag=app-nightly", "--reason=it hangs").expect(0)
            site.verify(self.digests[0], "fail").expect(5)
        self._manifests = recorder.manifests


def release(site, number, *options):
    site.recipe(number)
    tags = [f"--tag=app-2027010{number}", "--tag=app-nightly"]
    return site.project.build("--push", *tags, *(options or ["--launcher=pass.sh"]))


def prune(site, *options, keep=1):
    return site.run("prune", LINE, f"--keep={keep}", *options)


def state(site):
    """Return all that a user or a later build can see, but for what differs from run to run."""
    tags = {tag: site.repository.digest(tag) for tag in site.repository.tags()}
    releases = site.run("history").expect(0).json["releases"]
    return (
        {tag: digest for tag, digest in tags.items() if not tag.startswith("history-")},
        [(each["digest"], each["deleted"], bool(each["withdrawn"])) for each in releases],
    )


def cut_and_finish(nightlies, chosen):
    """Cut `prune` before and after each request that `chosen` picks, and run it again."""
    with nightlies.copy(Breaking) as site:
        site.proxy.fault, site.proxy.at = "count", -1
        prune(site).expect(0)
        requests = [*site.proxy.lines]
        wanted = state(site)
    cases = [(at, fault) for at in range(len(requests)) for fault in ("cut before", "cut after")]
    for at, fault in chosen(cases, requests):
        with nightlies.copy(Breaking) as site:
            site.proxy.fault, site.proxy.at = fault, at
            assert prune(site).code == 6 or at >= len(site.proxy.lines), (fault, requests[at])
            site.proxy.fault = None
            prune(site).expect(0)
            assert state(site) == wanted, (fault, requests[at])
            release(site, 1, "--allow-skip=fabric").expect(5, "'across nodes' failed")


def client():
    return Registry(print, lambda _: False)


def traces(site, digest):
    """Return the tags that name the image, or something about it."""
    named = site.repository.digests().items()
    return {tag for tag, each in named if each == digest or digest[7:] in tag}
