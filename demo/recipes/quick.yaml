# yaml-language-server: $schema=../../recipes/recipe.schema.json
# The recipe of `make demo`, which makes both images and downloads the archives from Debian.
schema: 1
description: perftest on our own rdma-core

base:
  image: imagebuild.local/debian:trixie
builder: imagebuild.local/debian-quick-builder:trixie

components:
  rdma-core:
    version: 56.1
    file: rdma-core_{version}.orig.tar.gz
    public: true
    sha256: 63ce7f2baa7242c2dbc76375dac957c420187dd27f8c5e148efc07971ee522a8
    # Only the three libraries that perftest needs, and no NIC's provider.
    build: |
      cmake -S . -B build -DCMAKE_BUILD_TYPE=None -DCMAKE_INSTALL_PREFIX="$PREFIX" \
        -DENABLE_RESOLVE_NEIGH=0 -DNO_MAN_PAGES=1 -DNO_PYVERBS=1 -DCMAKE_SKIP_RPATH=ON
      make -C build -j"$JOBS" rdmacm ibumad
      mkdir "$PREFIX/lib" "$PREFIX/include"
      cp --archive build/lib/lib{ibverbs,rdmacm,ibumad}.so* "$PREFIX/lib"
      cp --recursive --dereference build/include/{infiniband,rdma} "$PREFIX/include"
      rm "$PREFIX"/include/infiniband/*dv.h # the providers' own headers

  perftest:
    version: 25.01.0+0.80
    file: perftest_{version}.orig.tar.gz
    public: true
    sha256: 54e86b131f0b06862b8b9cd692739737295463cfef467bdda5f5aa3dae8c5b05
    needs: [rdma-core]
    run_apt: [libpci3]
    build: |
      touch aclocal.m4 configure Makefile.in config.h.in # so that make does not run automake
      ./configure CPPFLAGS="-I$RDMA_CORE_PREFIX/include" LDFLAGS="-L$RDMA_CORE_PREFIX/lib" CFLAGS=-O1
      make -j"$JOBS" ib_write_bw
      install -D --target-directory "$PREFIX/bin" ib_write_bw
    checks:
      - name: runs
        run: ib_write_bw --version || true # it exits 1 even then
        expect: 'Version: \d+\.\d+'
      - name: uses our libibverbs
        run: ldd "$PREFIX/bin/ib_write_bw" | grep -o 'libibverbs.* => [^ ]*'
        expect: /opt/rdma-core/lib/
