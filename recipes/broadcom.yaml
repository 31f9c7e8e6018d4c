# yaml-language-server: $schema=recipe.schema.json
schema: 1
description: PyTorch for Broadcom Thor NICs, with MPI and the programs that test a cluster

base:
  image: docker.io/rocm/pytorch:rocm7.2.4_ubuntu24.04_py3.12_pytorch_release_2.10.0
  rocm: 7.2.4
gpu_targets: [gfx942, gfx950]

components:
  bnxt:
    version: 235.2.86.0 # that of the hosts' kernel module
    options: {suite: jammy}
  ucx: 1.18.0
  openmpi: 4.1.6
  perftest: 26.07.8
  rccl:
    from_base: /opt/rocm
    options: {replace_copies: true}
  rccl-tests:
    git: https://github.com/ROCm/rocm-systems
    subdir: projects/rccl-tests
    commit: 78968d60dbec47761ac398b5f26bb4e0ccb4db53
