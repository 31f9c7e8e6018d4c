description: rdma-core, with libibverbs, librdmacm and the providers for Mellanox, EFA and others
url: https://github.com/linux-rdma/rdma-core/releases/download/v{version}/rdma-core-{version}.tar.gz
git: https://github.com/linux-rdma/rdma-core # with a tag, branch or commit in place of a version
naming: {strip: [v]}
yields_to_own_script: true
stable: true
minutes: 2

build_apt: [gcc, make, cmake, pkg-config, python3, libnl-3-dev, libnl-route-3-dev]
run_apt: [libnl-3-200, libnl-route-3-200]

rules:
  - name: rdma-core-too-new-for-ainic
    when: {rdma-core: ">=57", ainic: present}
    reason: >-
      rdma-core {rdma-core} cannot load AINIC's provider: for Ubuntu 22.04 and 24.04, that is built
      for the provider interface of rdma-core 34 to 56.
    remedy: Use rdma-core 56.1, or leave it out and keep the base's.

finish: |
  #!/usr/bin/env bash
  bash "$FILES/adopt-providers.sh"
files: [adopt-providers.sh, providers.sh, ../loads-from.sh]
checks:
  - name: providers
    tier: static
    run: bash "$FILES/providers.sh"
  - name: UCX uses it
    tier: static
    when: {ucx: built, ucx.verbs: "true"}
    run: bash "$FILES/loads-from.sh" "$UCX_PREFIX/lib/ucx/libuct_ib.so" libibverbs "$PREFIX"
