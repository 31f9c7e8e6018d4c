# Builds ucx openmpi
ARG BASE
FROM $BASE
ENV INSTALL_DIR=/opt BUILD_DIR=/tmp/build
ENV UCX_DIR=$INSTALL_DIR/ucx OMPI_DIR=$INSTALL_DIR/mpi
ARG UCX_FLAGS="--enable-mt --without-cuda"
RUN mkdir -p $BUILD_DIR && cd $BUILD_DIR \
 && git clone https://github.com/openucx/ucx.git -b v1.18.0 && cd ucx && ./autogen.sh && mkdir build && cd build \
 && ../contrib/configure-release --prefix=$UCX_DIR $UCX_FLAGS && make -j $(nproc) && make -j $(nproc) install \
 && export PATH=$UCX_DIR/bin:$PATH && cd $BUILD_DIR \
 && git clone --recursive https://github.com/open-mpi/ompi.git -b v5.0.7 && cd ompi && ./autogen.pl \
 && mkdir build && cd build && ../configure --prefix=$OMPI_DIR --with-ucx=$UCX_DIR CC='gcc -m64' \
 && make -j $(nproc) && make install && cd / && rm -rf $BUILD_DIR
ENV PATH=$OMPI_DIR/bin:$PATH OMPI_ALLOW_RUN_AS_ROOT=1
