"""An image that is verified every night for a year can be rolled back to, and stays signed."""

import subprocess

from tests.support import programs
from tests.support.profiles import Ecr
from tests.support.releases import Releases


def test_an_image_is_verified_365_times_and_rolled_back_to(registry_address, base, tmp_path):
    made = Releases(registry_address, base, tmp_path)
    with made.copy(lambda upstream: Ecr(upstream, mutable="app|latest")) as site:
        site.project.env |= {"PATH": programs.path(), "COSIGN_PASSWORD": "s3cret"}

        def cosign(*arguments):
            command, env = [programs.required("cosign"), *arguments], site.project.environment()
            subprocess.run(command, cwd=site.project.folder, env=env, check=True)

        cosign("generate-key-pair")
        site.promote(made.second, "--sign=cosign.key").expect(0)
        [signatures] = [dict(each) for each in site.proxy.referrers.values()]
        for night in range(1, 366):
            if night % 50 == 0:
                site.verify(made.second, "fail").expect(5)
            site.proxy.requests.clear()
            site.verify(made.second, "pass").expect(0)
            assert site.proxy.count("PUT .*/manifests/") == 3

        site.proxy.requests.clear()
        assert {each["result"] for each in site.inspect(made.second)["checks"]} == {"pass"}
        print(f"inspect took {site.proxy.count()} requests")
        assert site.proxy.count() < 50

        site.promote(made.candidate).expect(0)
        site.run("rollback").expect(0)
        assert site.released() == [made.second] * 2
        assert [*site.proxy.referrers.values()] == [signatures]
        options = ["--key=cosign.pub", "--insecure-ignore-tlog", f"{site.name}:app"]
        cosign("verify", *options)
        cosign("verify-attestation", "--type=cyclonedx", *options)
