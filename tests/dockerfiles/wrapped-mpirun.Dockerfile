# Builds openmpi
ARG BASE
FROM $BASE
ARG MIRROR
RUN mkdir /tmp/ompi && cd /tmp/ompi && wget -q $MIRROR/openmpi-5.0.7.tar.gz && tar zxf openmpi-5.0.7.tar.gz \
 && cd openmpi-5.0.7 && ./configure --enable-mpirun-prefix-by-default \
 && make -j $(nproc) all && make install && ldconfig && rm -rf /tmp/ompi
RUN mv /usr/local/bin/mpirun /usr/local/bin/mpirun.real \
 && printf '#!/bin/sh\nexec mpirun.real --allow-run-as-root "$@"\n' > /usr/local/bin/mpirun \
 && chmod +x /usr/local/bin/mpirun
RUN echo "btl = ^openib" >> /usr/local/etc/openmpi.conf
