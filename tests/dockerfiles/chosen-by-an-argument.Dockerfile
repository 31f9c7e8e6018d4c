# Builds mpich
ARG BASE
FROM $BASE
ARG MIRROR
ARG MPI=mpich
RUN if [ "$MPI" = openmpi ]; then \
      wget -qO- $MIRROR/openmpi-5.0.7.tar.gz | tar xz && cd openmpi-5.0.7 && ./configure && make install; \
    else \
      wget -qO- $MIRROR/mpich-4.3.1.tar.gz | tar xz && cd mpich-4.3.1 \
      && ./configure --prefix=/usr && make -j2 || (cat configured && exit 1); \
      make install; \
    fi
