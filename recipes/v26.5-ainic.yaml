# yaml-language-server: $schema=recipe.schema.json
schema: 1
description: Primus v26.5, whose RCCL has AINIC support built in

base:
  image: docker.io/rocm/primus:v26.5
  rocm: 7.15.0
  rocm_path: &rocm /opt/venv/lib/python3.12/site-packages/_rocm_sdk_devel
gpu_targets: [gfx942, gfx950]

components:
  rocm-shim: {}
  ainic:
    version: 1.117.5-a-77
    options: {route: apt}
  ucx:
    version: 1.18.0
    from_base: /workspace/ucx-{version}/install
  openmpi:
    version: 4.1.6
    from_base: /opt/openmpi
  rccl:
    from_base: *rocm
    options: {replace_copies: true}
  rccl-tests:
    git: https://github.com/ROCm/rocm-systems
    subdir: projects/rccl-tests
    commit: 9e5e4084a4b8e1e86551b0eb054725c62354a926 # where RCCL is the base's 2.30.4
