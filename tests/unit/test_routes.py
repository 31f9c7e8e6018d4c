"""Which route builds each kind of step, on each kind of engine."""

from dataclasses import replace

import pytest

from imagebuild.engine.builders.choice import EngineTraits, StepTraits, choose
from imagebuild.errors import ImagebuildError

STEPS = {
    "in place": StepTraits(can_be_appended=True),
    "compile": StepTraits(),
    "secrets": StepTraits(session_reason="a has secrets"),
    "Dockerfile": StepTraits(is_users_dockerfile=True),
    "volume": StepTraits(is_users_dockerfile=True, may_write_to_volume=True),
    "syntax": StepTraits(is_users_dockerfile=True, may_write_to_volume=True, session_reason="it"),
}
ENGINES = {
    "docker-20": EngineTraits("1.41"),
    "docker-19": EngineTraits("1.40"),
    "containerd-27": EngineTraits("1.47", has_classic_store=False),
    "containerd-28": EngineTraits("1.48", has_classic_store=False),
    "no-buildkit": EngineTraits("1.41", refused=frozenset({"buildkit"})),
    "no-classic": EngineTraits("1.41", refused=frozenset({"classic"})),
    "neither": EngineTraits("1.41", refused=frozenset({"buildkit", "classic"})),
    "podman": EngineTraits("1.41", has_classic_store=False, is_podman=True),
}
ERRORS = {
    "!builder": (2, ", and so needs BuildKit"),
    "!network": (2, "cannot build on the network 'mine'"),
    "!old": (6, "needs Docker 28 or later"),
    "!podman": (2, "Podman has no BuildKit"),
}
TABLE = """
engine         --builder --network  in-place  compile   secrets   Dockerfile volume    syntax
docker-20      -         -          append    buildkit  buildx    classic    buildkit  buildx
docker-20      -         host       append    buildkit  buildx    classic    buildkit  buildx
docker-20      -         mine       append    classic   !network  classic    !network  !network
docker-20      buildkit  -          append    buildkit  buildx    classic    buildkit  buildx
docker-20      buildkit  mine       !network  !network  !network  !network   !network  !network
docker-20      classic   -          classic   classic   !builder  classic    !builder  !builder
docker-20      sdk       mine       classic   classic   !builder  classic    !builder  !builder
docker-20      buildx    -          buildx    buildx    buildx    buildx     buildx    buildx
docker-20      buildx    mine       !network  !network  !network  !network   !network  !network
docker-19      -         -          append    classic   buildx    classic    buildx    buildx
containerd-28  -         -          append    buildkit  buildx    classic    buildkit  buildx
containerd-27  -         -          classic   classic   buildx    classic    buildx    buildx
containerd-27  buildkit  -          !old      !old      !old      !old       !old      !old
containerd-27  buildx    -          buildx    buildx    buildx    buildx     buildx    buildx
no-buildkit    -         -          append    classic   buildx    classic    buildx    buildx
no-buildkit    buildkit  -          append    buildkit  buildx    classic    buildkit  buildx
no-classic     -         -          append    buildkit  buildx    buildx     buildkit  buildx
no-classic     classic   -          classic   classic   !builder  classic    !builder  !builder
neither        -         -          append    buildx    buildx    buildx     buildx    buildx
podman         -         -          podman    podman    podman    podman     podman    podman
podman         classic   none       podman    podman    podman    podman     podman    podman
podman         -         mine       !network  !network  !network  !network   !network  !network
podman         buildkit  -          !podman   !podman   !podman   !podman    !podman   !podman
podman         buildx    -          !podman   !podman   !podman   !podman    !podman   !podman
"""


def outcome(engine, step):
    try:
        return choose(engine, step)
    except ImagebuildError as error:
        for name, (code, text) in ERRORS.items():
            if error.exit_code == code and text in str(error):
                return name
        raise


@pytest.mark.parametrize(
    "row", [line.split() for line in TABLE.splitlines()[2:]], ids=lambda row: " ".join(row[:3])
)
def test_each_step_takes_its_route(row):
    name, builder, network, *routes = (None if word == "-" else word for word in row)
    engine = replace(ENGINES[name], builder=builder, network=network)
    chosen = {kind: outcome(engine, step) for kind, step in STEPS.items()}
    assert chosen == dict(zip(STEPS, routes, strict=True))
