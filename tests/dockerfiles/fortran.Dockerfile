# Builds openmpi
ARG BASE
FROM $BASE
ARG MIRROR
WORKDIR /usr/src
RUN wget -q $MIRROR/openmpi-5.0.7.tar.gz && tar -xf openmpi-5.0.7.tar.gz && cd openmpi-5.0.7 \
 && FC=gfortran ./configure --prefix=/opt/openmpi CFLAGS="-O3 -g" && make all install \
 && cd .. && rm -r openmpi-5.0.7 openmpi-5.0.7.tar.gz
ENV PATH=$PATH:/opt/openmpi/bin
