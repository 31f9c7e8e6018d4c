#!/usr/bin/env bash
set -euo pipefail
shopt -s extglob

# keep_only FOLDER... removes each file there that standard input does not list.
keep_only() {
    xargs realpath -s | sort -u >/tmp/kept
    find "$@" ! -type d | sort | comm -23 - /tmp/kept | xargs -d '\n' rm
    find "$@" -type d -empty -delete
}

printf '#include <%s.h>\n' dlfcn stdc-predef stdio stdlib string unistd infiniband/verbs |
    gcc -D_GNU_SOURCE -O2 -M -x c - | grep -o '/[^ ]*' >/tmp/headers
{ cat /tmp/headers && xargs realpath </tmp/headers; } | keep_only /usr/include /usr/lib/linux /usr/lib/gcc/*/*/include

python3 -c 'import ctypes, importlib.util, sys
print(*filter(None, (getattr(m, "__file__", None) for m in sys.modules.values())))' | keep_only /usr/lib/python3.*/

mkdir /tmp/probe && printf 'cmake_minimum_required(VERSION 3.16)\nproject(probe NONE)\n' >/tmp/probe/CMakeLists.txt
cmake --trace -S /tmp/probe -B /tmp/probe 2>&1 | grep -o '^/usr/share/cmake[^(]*' >/tmp/modules
{ cat /tmp/modules && ls /usr/share/cmake-*/Modules/{CMake.cmake,CMakeSystem.cmake.in}; } | keep_only /usr/share/cmake-*/

cd /usr/lib/git-core && rm -r !(git|git-remote-http*|git-sh-*|git-submodule*|git-upload-pack)
rm -rf /usr/share/{perl,zoneinfo,ca-certificates,auto*,aclocal*,libtool,bash-completion,lintian,bug,git-core} \
    /usr/lib/*/{perl,gconv,ldscripts,perl-base/unicore/lib,security} /usr/lib/systemd /etc/ssl/certs/* \
    /var/lib/dpkg/info/*.{md5sums,shlibs,symbols,templates} /tmp/*
