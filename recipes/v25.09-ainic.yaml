# yaml-language-server: $schema=recipe.schema.json
schema: 1
description: Megatron-LM v25.9 with the AINIC stack

base:
  image: docker.io/rocm/megatron-lm:v25.9_gfx950
  rocm: 7.0.0
gpu_targets: [gfx950]
apt: [numactl, infiniband-diags]
env:
  ROCM_PATH: /opt/rocm

# The prefixes are those of AMD's image. Launchers find them through the *_HOME_DIR variables.
components:
  ainic:
    version: 1.117.5-a-56
  ucx:
    version: 1.18.0
    prefix: /opt/ucx-{version}/install
  openmpi:
    version: 4.1.6
    prefix: /opt/ompi-{version}/install
  rccl:
    tag: drop/2025-08
    options: {msccl_kernels: false, replace_copies: true}
  anp:
    tag: v1.1.0-5
    prefix: /opt/amd-anp
  rccl-tests:
    commit: 690f97c119ff875223166eddcd5f69fd0ca23467
