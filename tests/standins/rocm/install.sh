#!/usr/bin/env bash
# Makes the tools image into a vendor's base with ROCm in /opt/rocm.
set -euo pipefail

root=/opt/rocm-7
mkdir -p "$root"/{.info,include/hsa,lib,llvm/bin}
cp -r /srv/standins/rocm/bin "$root"
chmod +x "$root"/bin/*
ln -s rocm-7 /opt/rocm
ln -s ../../bin/hipcc "$root/llvm/bin/amdclang++"
ln -s ../llvm/bin/amdclang++ "$root/bin/amdclang++"
touch "$root/include/hsa/hsa.h"
echo 7.1.0-20 >"$root/.info/version"

echo 'int ncclGetVersion(int *version) { *version = 22000; return 0; }' |
    gcc -shared -fPIC -x c - -Wl,-soname,librccl.so.1 -o "$root/lib/librccl.so.1"
ln -s librccl.so.1 "$root/lib/librccl.so"
gcc -shared -x c /dev/null -o "$root/lib/librccl-anp.so" # an ANP that its makers installed
echo /opt/rocm/lib >/etc/ld.so.conf.d/rocm.conf

# PyTorch, with the RCCL of its own wheel.
mkdir -p /opt/torch/lib /usr/lib/python3/dist-packages
echo 'int ncclGetVersion(int *version) { *version = 21000; return 0; }' |
    gcc -shared -fPIC -x c - -o /opt/torch/lib/librccl.so
echo 'import ctypes; rccl = ctypes.CDLL("/opt/torch/lib/librccl.so")' >/usr/lib/python3/dist-packages/torch.py

# The installer only looks for it, and the real one would bring systemd.
mkdir -p /tmp/initramfs/DEBIAN
install -D /usr/bin/true /tmp/initramfs/usr/sbin/update-initramfs
printf '%s\n' "Package: initramfs-tools" "Version: 1" "Architecture: all" "Maintainer: imagebuild's tests" \
    "Description: a stand-in" >/tmp/initramfs/DEBIAN/control
dpkg-deb --build /tmp/initramfs

dpkg --install /tmp/initramfs.deb /srv/ainic/newer/*.deb
apt-mark hold libionic1
echo 'deb [trusted=yes] file:/srv/ainic/amdainic/newer ./' >/etc/apt/sources.list.d/vendor.list
echo 'Acquire::AllowInsecureRepositories "true"; APT::Get::AllowUnauthenticated "true";' >/etc/apt/apt.conf.d/lax
install /srv/standins/rocm/pip3 /usr/local/bin
