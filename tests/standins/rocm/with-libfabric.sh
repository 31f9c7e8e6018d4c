#!/usr/bin/env bash
# Gives the vendor's base a HIP runtime and a site's libfabric, as far as a linker can tell.
set -euo pipefail

# library FOLDER NAME FUNCTION
library() {
    mkdir -p "$1"
    echo "int $3(void) { return 0; }" | gcc -shared -fPIC -x c - -Wl,-soname,"$2.1" -o "$1/$2.1"
    ln -s "$2.1" "$1/$2"
}

library /opt/rocm/lib libamdhip64.so hipMemAllocHost
library /opt/libfabric/lib libfabric.so fi_version
ldconfig
