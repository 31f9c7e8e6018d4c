#!/bin/bash
# As RCCL's: it builds in build/release, and installs if it is told to or is given a prefix.
set -e
target=all
[[ " $* " != *" -i"* && $* != *--prefix[\ =]/* ]] || target=install
mkdir -p build/release && cd build/release && ../../configure "$@" && make $target
