# Builds ucx openmpi
ARG BASE
FROM $BASE
ARG MIRROR
ARG UCX_VERSION=1.18.0
ARG OMPI_VERSION=5.0.7
RUN cd /tmp && wget -q $MIRROR/ucx-${UCX_VERSION}.tar.gz && tar xzf ucx-${UCX_VERSION}.tar.gz \
 && cd ucx-${UCX_VERSION} && ./contrib/configure-release --prefix=/opt/ucx --with-rocm=/opt/rocm \
 && make -j$(nproc) && make install && cd .. && rm -rf ucx-${UCX_VERSION}*
RUN cd /tmp && wget -qO- $MIRROR/openmpi-${OMPI_VERSION}.tar.gz | tar xz \
 && cd openmpi-${OMPI_VERSION} && ./configure --prefix=/opt/ompi --with-ucx=/opt/ucx \
 && make -j$(nproc) install && rm -rf /tmp/openmpi-${OMPI_VERSION}
ENV PATH=/opt/ompi/bin:/opt/ucx/bin:$PATH LD_LIBRARY_PATH=/opt/ompi/lib:/opt/ucx/lib
