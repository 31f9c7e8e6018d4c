# Builds openmpi
ARG BASE
FROM $BASE
ARG MIRROR
RUN cd /tmp && wget -q -O mpi.tgz $MIRROR/openmpi-5.0.7.tar.gz && tar xf mpi.tgz && rm mpi.tgz \
 && cd openmpi-* && ./configure --prefix=/opt/ompi --sysconfdir=/etc/mpi && make install \
 && rm -rf /tmp/openmpi-*
