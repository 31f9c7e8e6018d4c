"""What `bump` says about a new base."""

import json
import re

import pytest

from tests.contract.registry import Registry
from tests.support.project import component

RUN = "RUN |2 AMDGPU_VERSION=30.10 ROCM_VERSION=7.1.0 /bin/sh -c true"


@pytest.mark.parametrize(
    ("tag", "config", "advice", "warning"),
    [
        ("rocm7.1.0_b", {}, "both bases have ROCm 7.1.0, so", None),
        ("b", {"config": {"Env": ["ROCM_VERSION=7.1"]}}, "both bases have ROCm 7.1.0, so", None),
        ("b", {"history": [{"created_by": RUN}]}, "both bases have ROCm 7.1.0, so", None),
        ("b", {"history": [{"created_by": "ARG ROCM_VERSION=5.3"}]}, "if ROCm is", "If the new"),
        ("rocm7.2.0_b", {}, None, "The new base has ROCm 7.2.0"),
    ],
)
def test_a_builder_is_offered_unless_rocm_changes(project, tag, config, advice, warning):
    with Registry() as registry:
        registry.add_image("base", "a", {})
        registry._add("base", tag, json.dumps(config).encode(), [])
        base = {"image": f"{registry.address}/base:a", "rocm": "7.1.0"}
        components = {"a": component(), "b": component(needs=["a"])}
        project.write("recipes/app.yaml", json.dumps({"base": base, "components": components}))
        project.run("lock", "app").expect(0)
        project.write("old/app.yaml", project.read("recipes/app.yaml"))
        project.write("old/app.lock", project.read("recipes/app.lock"))
        said = project.run("bump", "app", "base", tag).expect(0, advice or "", warning or "").err
    assert ("builder" in said, "base.rocm is still" in said) == (bool(advice), bool(warning))
    if advice:
        builder = re.search(r"`builder: (\S+@sha256:\w+)` would save compiling a, b", said)[1]
        project.write("recipes/built.yaml", f"extends: app\nbuilder: {builder}\n")
        [found] = project.run("diff", "old/app.yaml", "built", "--json").expect(0).json["diffs"]
        assert found["reused"] == ["a", "b"]
