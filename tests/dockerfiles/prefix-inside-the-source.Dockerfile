# Builds ucx openmpi
ARG BASE
FROM $BASE
ARG MIRROR
WORKDIR /opt
RUN wget -q $MIRROR/ucx-1.18.0.tar.gz && mkdir -p ucx-1.18.0 \
 && tar -zxf ucx-1.18.0.tar.gz -C ucx-1.18.0 --strip-components=1 && cd ucx-1.18.0 \
 && mkdir build && cd build && ../configure --prefix=/opt/ucx-1.18.0/install && make -j 16 && make install
ENV UCX_INSTALL_DIR=/opt/ucx-1.18.0/install
RUN wget -q $MIRROR/openmpi-5.0.7.tar.gz && tar xf openmpi-5.0.7.tar.gz && mv openmpi-5.0.7 mpi && cd mpi \
 && ./configure --prefix=$PWD/install --with-ucx=$UCX_INSTALL_DIR && make install
RUN ln -s /opt/mpi/install/bin/mpicc /usr/local/bin/mpicc
