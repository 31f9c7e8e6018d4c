# yaml-language-server: $schema=recipe.schema.json
schema: 1
description: PyTorch for Mellanox ConnectX NICs, with rocSHMEM, MPI and the programs that test a cluster

base:
  image: docker.io/rocm/vllm-dev:base_torch2.10_triton3.6_rocm7.2_torch_build_20260216
  rocm: 7.2
gpu_targets: [gfx942]

components:
  rdma-core: "63.0"
  ucx: 1.18.0
  openmpi: 4.1.6
  perftest: 26.07.8
  rocshmem:
    version: 7.2.0
    options: {nics: [mlx5]}
  rccl:
    from_base: /opt/rocm
    options: {replace_copies: true}
  rccl-tests:
    git: https://github.com/ROCm/rocm-systems
    subdir: projects/rccl-tests
    commit: 78968d60dbec47761ac398b5f26bb4e0ccb4db53
