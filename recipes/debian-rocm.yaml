# yaml-language-server: $schema=recipe.schema.json
# Old, but real: it compiles anywhere, with no GPU and no vendor's files. `make demo-full` makes the
# base and downloads the archives, both from Debian.
schema: 1
description: UCX, Open MPI and RCCL on Debian's ROCm packages

base:
  image: imagebuild.local/debian-rocm-base:trixie
  rocm: 5.7
  rocm_path: /usr
gpu_targets: [gfx90a]

components:
  ucx:
    version: 1.13.1
    file: ucx_{version}.orig.tar.xz
    public: true
    sha256: 1a88e09ca1b406c046a469c2ae271d2c330050b5664c0bcd9890e26c6ef09f3c
    patches: [patches/ucx-1.13.1-debian-folder.patch, patches/ucx-1.13.1-gcc-14.patch]
    args: [CFLAGS=-Wno-error]
  openmpi:
    version: 4.1.4
    file: openmpi_{version}.orig.tar.xz
    public: true
    sha256: ddaee7dbdb01eb4fab1fda5b5e03e8bbff026711806c095c1f39bb410f99f263
  rccl:
    version: 5.4.3
    file: rccl_{version}.orig.tar.gz
    public: true
    sha256: a2524f602bd7b3b6afeb8ba9aff660216ee807fa836e46442d068b5ed5f51a4d
    options: {replace_copies: true}
  probe: {}
