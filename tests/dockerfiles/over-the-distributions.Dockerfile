# Builds rdma-core perftest
ARG BASE
FROM $BASE
RUN git clone -b v56.1 https://github.com/linux-rdma/rdma-core.git /tmp/rdma-core \
 && mkdir /tmp/rdma-core/build && cd /tmp/rdma-core/build \
 && cmake -GNinja -DCMAKE_INSTALL_PREFIX:PATH=/usr -DCMAKE_INSTALL_SYSCONFDIR=/etc -DNO_PYVERBS=1 .. \
 && ninja && ninja install && ldconfig && rm -rf /tmp/rdma-core
RUN git clone https://github.com/linux-rdma/perftest /tmp/perftest && cd /tmp/perftest \
 && ./autogen.sh && ./configure --enable-rocm --with-rocm=$ROCM_PATH && make -j && make install \
 && rm -rf /tmp/perftest
