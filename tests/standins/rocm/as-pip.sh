#!/usr/bin/env bash
# Makes the vendor's base into one like Primus v26.5: ROCm by pip, with UCX and Open MPI built.
set -euo pipefail

cd /srv/standins
sed -i 's/@VERSION@/1.18.0/' ucx/*
sed -i 's/@VERSION@/4.1.6/' openmpi/*
(cd ucx && bash configure --prefix=/workspace/ucx-1.18.0/install --with-rocm=/opt/rocm && make install)
(cd openmpi && bash configure --prefix=/opt/openmpi --with-ucx=/workspace/ucx-1.18.0/install \
    --disable-mpi-fortran && make install)

packed=/opt/venv/lib/python3.12/site-packages/packed
mkdir -p "${packed%/*}"
mv /opt/rocm-7 "$packed"
rm -r /opt/rocm /etc/ld.so.conf.d/rocm.conf "$packed/.info" "$packed/bin/amdclang++"
mkdir "$packed/include/rccl"
cp rccl/rccl.h "$packed/include/rccl"
ldconfig

cat >/usr/local/bin/rocm-sdk <<SDK
#!/bin/sh
case \$1 in
    version) echo 7.15.0a20260801 ;;
    init) mv $packed ${packed%/*}/_rocm_sdk_devel ;;
esac
SDK
chmod +x /usr/local/bin/rocm-sdk
