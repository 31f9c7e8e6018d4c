# Builds ucx openmpi
ARG BASE
FROM $BASE
RUN git clone -b v1.18.0 https://github.com/openucx/ucx /tmp/ucx && cd /tmp/ucx \
 && git -c user.name=a -c user.email=a@example.org cherry-pick origin/main \
 && ./configure --prefix=/opt/ucx && make install && rm -rf /tmp/ucx
RUN git clone -b v5.0.7 https://github.com/open-mpi/ompi /tmp/ompi && cd /tmp/ompi \
 && ./configure --prefix=/opt/mpi --with-ucx=/opt/ucx && make install && rm -rf /tmp/ompi
