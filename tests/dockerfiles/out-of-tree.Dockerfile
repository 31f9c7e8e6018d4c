# Builds mpich
ARG BASE
FROM $BASE
ARG MIRROR
WORKDIR /tmp
RUN wget -q $MIRROR/mpich-4.3.1.tar.gz && tar xfz mpich-4.3.1.tar.gz && rm mpich-4.3.1.tar.gz \
 && mkdir obj && cd obj && ../mpich-4.3.1/configure --prefix=/opt/mpich --disable-fortran 2>&1 | tee c.txt \
 && make 2>&1 | tee m.txt && make install 2>&1 | tee mi.txt && cd .. && rm -r obj mpich-4.3.1
ENV PATH=/opt/mpich/bin:/usr/bin
