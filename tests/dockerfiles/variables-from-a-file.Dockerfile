# Builds perftest
ARG BASE
FROM $BASE
RUN echo 'export HIP_HOME=/opt/rocm CFLAGS=-g' > /etc/build.env
RUN . /etc/build.env && git clone https://github.com/linux-rdma/perftest.git /opt/perftest && cd /opt/perftest \
 && ./autogen.sh && ./configure && make && ln -s /opt/perftest/ib_write_bw /usr/local/bin/
