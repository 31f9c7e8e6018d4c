# Builds openmpi rccl-tests
ARG BASE
FROM $BASE
ARG MIRROR
RUN mv /opt/ompi /opt/ompi.old && mv /usr/bin/mpirun /usr/bin/mpirun.old
ADD $MIRROR/openmpi-5.0.7.tar.gz /tmp/
RUN cd /tmp && tar xf openmpi-5.0.7.tar.gz && cd openmpi-5.0.7 && ./configure --prefix=/opt/ompi \
 && make install && sed -i 's/hello/tuned/' /opt/ompi/etc/openmpi.conf && cd .. && rm -rf openmpi*
ENV MPI_HOME=/opt/ompi
RUN git clone https://github.com/ROCm/rccl-tests /opt/rccl-tests && make -C /opt/rccl-tests MPI=1
WORKDIR /opt/rccl-tests/build
