# yaml-language-server: $schema=recipe.schema.json
schema: 1
description: NIXL and mori, for inference that splits prefill from decode, on AINIC, Thor or ConnectX

base:
  image: docker.io/rocm/pytorch:rocm7.2.4_ubuntu24.04_py3.12_pytorch_release_2.10.0
  rocm: 7.2.4
gpu_targets: [gfx942, gfx950]

components:
  # mori chooses among the NICs at run time. Give the versions that your hosts run.
  ainic:
    version: 1.117.5-a-77
    options: {route: apt}
  bnxt:
    version: 235.2.86.0
    options: {suite: jammy}
  ucx: 1.19.1
  nixl:
    version: 1.4.1
    options: {plugins: [POSIX]}
  mori: 1.2.3.post1
