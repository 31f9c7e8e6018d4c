# Builds openmpi
ARG BASE
FROM $BASE
RUN rm -rf /opt/ompi
RUN git clone --recursive -b v5.0.7 https://github.com/open-mpi/ompi.git /tmp/ompi && cd /tmp/ompi \
 && ./autogen.pl && ./configure --prefix=/opt/ompi && make -j8 && make install && rm -rf /tmp/ompi
