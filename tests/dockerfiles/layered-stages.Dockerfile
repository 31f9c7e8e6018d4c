# Builds ucx openmpi
ARG BASE
FROM $BASE AS common
ENV STACK_DIR=/opt/stack
FROM common AS transport
RUN git clone -b v1.18.0 https://github.com/openucx/ucx /tmp/ucx && cd /tmp/ucx \
 && ./configure --prefix=$STACK_DIR/ucx && make install
FROM transport AS mpi
RUN git clone -b v5.0.7 https://github.com/open-mpi/ompi /tmp/ompi && cd /tmp/ompi \
 && ./configure --prefix=$STACK_DIR/ompi --with-ucx=$STACK_DIR/ucx && make install
FROM common
COPY --from=mpi /opt/stack /opt/stack
ENV PATH=$STACK_DIR/ompi/bin:$PATH
