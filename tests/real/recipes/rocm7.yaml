description: Open MPI 5 with libfabric and UCC, and the probe, on the binaries of ROCm 7

base:
  image: imagebuild.local/debian-rocm7-base:trixie
  rocm: 7.2
  rocm_path: /usr
gpu_targets: [gfx942]

components:
  rccl: {from_base: /usr}
  ucx: {from_base: /usr, options: {verbs: false}} # Debian has that module in another package
  ucc: {from_base: /usr, options: {rocm: false}} # Debian builds it without ROCm
  probe: {}
  libfabric:
    version: 2.1.0
    file: libfabric_{version}.orig.tar.xz
    sha256: 1a66369772d5bb151737214af1c478993e969cf298e8f9ed369e7a2ab8d8c6df
    options: {providers: [tcp]}
    args: [CFLAGS=-O0] # only so that it compiles sooner
  openmpi:
    version: 5.0.7
    file: openmpi_{version}.orig.tar.xz
    sha256: 97f10c04e9b9a1771db3fd005009e4c07afa3ce739f940e41eb0fc7397cb9473
    args:
      # Its ROCm module counts on HIP's headers for memcpy, and those of ROCm 7 do not declare it.
      - CFLAGS=-O0 -Wno-error=implicit-function-declaration
      # Only so that it compiles sooner.
      - --disable-dependency-tracking
      - --disable-io-romio
      - --disable-io-ompio
      - --enable-mca-no-build=btl-uct,coll-adapt,coll-han,osc-rdma,osc-ucx,topo-treematch
