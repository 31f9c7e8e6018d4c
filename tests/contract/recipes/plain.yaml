# One component with no source, and a check of each tier. One check writes out the default timeout.
base: {image: "example.invalid/base@sha256:bbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbb"}
description: One component
env: {GREETING: hello world}
labels: {org.example.team: networks}
components:
  tool: {version: "1.20", build: touch "$PREFIX/tool"}
checks:
  - {name: default timeout, tier: static, run: "true"}
  - {name: written timeout, tier: cpu, run: "true", timeout: 300}
  - {name: on a GPU, tier: gpu, run: echo ready, expect: ready, timeout: 1.5}
  - {name: across nodes, tier: fabric, run: "true"}
