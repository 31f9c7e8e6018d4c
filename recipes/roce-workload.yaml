# yaml-language-server: $schema=recipe.schema.json
schema: 1
description: The stack of AMD's roce-workload image, from public inputs only

base:
  image: docker.io/rocm/dev-ubuntu-24.04:7.2
  rocm: 7.2
gpu_targets: [gfx90a, gfx942, gfx950]

components:
  ainic:
    version: 1.117.5-a-77
    options: {route: apt}
  ucx:
    version: 1.18.0
  openmpi:
    version: 4.1.6
  rccl:
    tag: rocm-7.2.0
    options: {msccl_kernels: false, replace_copies: true}
  anp:
    tag: v1.3.0
    prefix: /opt/amd-anp
  rccl-tests:
    git: https://github.com/ROCm/rocm-systems
    subdir: projects/rccl-tests
    commit: 78968d60dbec47761ac398b5f26bb4e0ccb4db53
