# yaml-language-server: $schema=recipe.schema.json
schema: 1
description: Primus v25.10 with the AINIC stack

base:
  image: docker.io/rocm/primus:v25.10
  rocm: 7.1.0
gpu_targets: [gfx950]
apt: [numactl, infiniband-diags]
env:
  ROCM_PATH: /opt/rocm

# The prefixes are those of AMD's image. Launchers find them through the *_HOME_DIR variables.
components:
  ainic:
    version: 1.117.5-a-38
  ucx:
    version: 1.15.0
    prefix: /opt/ucx-{version}/install
  openmpi:
    version: 4.1.6
    prefix: /opt/ompi-{version}/install
  rccl:
    tag: rocm-7.1.0
    options: {msccl_kernels: false, replace_copies: true}
  anp:
    tag: v1.3.0
    prefix: /opt/amd-anp
  rccl-tests:
    commit: e1b8a3aefcdf6482f0f5a35224e19eed2acc685d
