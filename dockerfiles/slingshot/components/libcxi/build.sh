#!/usr/bin/env bash
ln -s "$CASSINI_HEADERS_PREFIX/share/cassini-headers" /usr/share # the only place where it looks
./autogen.sh
./configure --prefix="$PREFIX" --with-{rocm,systemdsystemunitdir,udevrulesdir}=no \
    CPPFLAGS="-I$CASSINI_HEADERS_PREFIX/include -I$CXI_DRIVER_PREFIX/include"
make -j"$JOBS"
make install
rm -rf "${PREFIX:?}"/{bin,sbin} # its programs are for the host
