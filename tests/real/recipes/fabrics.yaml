extends: debian-rocm
description: UCX, libfabric, perftest and MPICH on our own rdma-core, all from Debian's archives

components:
  openmpi: null
  rccl: null
  probe: null
  rdma-core:
    version: 65.0
    file: rdma-core_{version}.orig.tar.gz
    sha256: f6ba3d8b2c4aa334c5c883c1ad0772de339011123cff4fb1db32ae7a443fb7ca
  libfabric:
    version: 2.1.0
    file: libfabric_{version}.orig.tar.xz
    sha256: 1a66369772d5bb151737214af1c478993e969cf298e8f9ed369e7a2ab8d8c6df
    options: {providers: [verbs, efa]}
  perftest:
    version: 25.01.0+0.80
    file: perftest_{version}.orig.tar.gz
    sha256: 54e86b131f0b06862b8b9cd692739737295463cfef467bdda5f5aa3dae8c5b05
  mpich:
    version: 4.2.1
    file: mpich_4.3.0+really{version}.orig.tar.xz
    sha256: 336c6609d6f9f5b6a668d9d8654f26eb381552de08ff853f41e6af27f5a99b9f
    patches: [mpich-4.2.1-dataloop.patch]
    args:
      # Only so that it compiles in minutes.
      - --enable-fast=O0
      - --disable-romio
      - --disable-cxx
      - --disable-dependency-tracking
      - --with-datatype-engine=dataloop
      - MPICHLIB_CFLAGS=-Wno-int-conversion # for that engine, under GCC 14
