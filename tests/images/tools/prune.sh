#!/usr/bin/env bash
set -euo pipefail
shopt -s extglob

# keep_only FOLDER... removes each file there that standard input does not list.
keep_only() {
    xargs realpath -s | sort -u >/tmp/kept
    find "$@" ! -type d | sort | comm -23 - /tmp/kept >/tmp/gone
    xargs -d '\n' rm </tmp/gone
    find "$@" -type d -empty -delete
}

# Unpacking Boost takes seconds, and one of its headers is enough.
cd /srv/apt
boost=$(echo libboost1.*-dev_*.deb)
mkdir /tmp/boost
dpkg-deb --control "$boost" /tmp/boost/DEBIAN
dpkg-deb --fsys-tarfile "$boost" | tar -x -C /tmp/boost ./usr/include/boost/version.hpp
dpkg-deb --build /tmp/boost "$boost"
dpkg-scanpackages . >Packages

# Each compile starts dpkg-query for every package that its own depend on. Only RDMA's matter here.
awk -v RS= -v ORS='\n\n' '!/\nSource: rdma-core/ { gsub(/\n(Pre-)?Depends:[^\n]*/, "") } { print }' \
    /var/lib/dpkg/status >/tmp/status
cp /tmp/status /var/lib/dpkg/status

for flags in -O0 "-O2 -D_GNU_SOURCE"; do
    # shellcheck disable=SC2086
    printf '#include <%s.h>\n' dlfcn stdio stdlib string unistd infiniband/verbs |
        gcc $flags -fno-canonical-system-headers -M -x c -
done | grep -o '/[^ ]*' >/tmp/headers
{ cat /tmp/headers && xargs realpath </tmp/headers; } | keep_only /usr/include /usr/lib/linux /usr/lib/gcc/*/*/include

python3 -c 'import ctypes, importlib.util, sys
print(*filter(None, (getattr(m, "__file__", None) for m in sys.modules.values())))' | keep_only /usr/lib/python3.*/

mkdir /tmp/probe && printf 'cmake_minimum_required(VERSION 3.16)\nproject(probe NONE)\n' >/tmp/probe/CMakeLists.txt
cmake --trace -S /tmp/probe -B /tmp/probe 2>&1 | grep -o '^/usr/share/cmake[^(]*' >/tmp/modules
{ cat /tmp/modules && ls /usr/share/cmake-*/Modules/{CMake.cmake,CMakeSystem.cmake.in}; } | keep_only /usr/share/cmake-*/

cd /usr/lib/git-core && rm -r !(git|git-remote-http*|git-sh-*|git-submodule*|git-upload-pack)
rm -rf /usr/share/{perl,zoneinfo,ca-certificates,auto*,aclocal*,libtool,bash-completion,lintian,bug,git-core} \
    /usr/lib/*/{perl,gconv,ldscripts,perl-base/unicore/lib,security} /usr/lib/systemd /etc/ssl/certs/* \
    /usr/share/perl5/Dpkg* /var/lib/dpkg/info/*.{md5sums,shlibs,symbols,templates} /tmp/*

programs="apt* as awk basename bash cat cc chmod chown cmake cmp comm cp curl cut date deb-systemd* diff dirname dpkg
    dpkg-deb dpkg-divert dpkg-maintscript-helper dpkg-query dpkg-scanpackages dpkg-split dpkg-statoverride dpkg-trigger
    echo env false find gcc getent git git-upload-pack grep gzip head id install ld ldconfig ldd ln ls make mawk mkdir
    mkfifo mktemp mv nm nproc od patch perl python3 readlink realpath rm rmdir sed sh sha256sum sleep sort sqv
    start-stop-daemon stat sync tail tar tee test touch tr true uname update-alternatives wc which xargs xz policy-rc.d"
cd /usr/bin
for name in $programs; do
    for path in /usr/{,s}bin/$name; do
        # Each link on the way to it, too.
        while [[ -e $path ]] && echo "$path" && [[ -L $path ]]; do
            path=$(cd "${path%/*}" && realpath -s "$(readlink "$path")")
        done
    done
done >/tmp/programs
find /var/lib/dpkg/info -type f ! -name format -delete
rm -rf /usr/share/perl5 /usr/lib/*/perl-base /etc/{pam.d,security,apt/apt.conf.d/70debconf} /usr/share/{debconf,terminfo,common-licenses}
find /usr/lib/*-linux-gnu -maxdepth 1 -name '*.a' ! -name 'libc*' -delete
keep_only /usr/bin /usr/sbin </tmp/programs
rm -rf /tmp/*
