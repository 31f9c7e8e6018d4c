# Builds openmpi
ARG BASE
FROM $BASE
ARG MIRROR
ENV OMPI_VERSION 5.0.7
ENV OMPI_DIR /opt/openmpi-$OMPI_VERSION
RUN cd $HOME && SERIES=$(echo $OMPI_VERSION | cut -d. -f1-2) && echo "series $SERIES" \
 && wget -q "$MIRROR/openmpi-$OMPI_VERSION.tar.gz" && tar -xvf openmpi-$OMPI_VERSION.tar.gz > /dev/null \
 && ( cd openmpi-$OMPI_VERSION && ./configure --prefix=$OMPI_DIR --with-series=$SERIES > /dev/null && make -s install ) \
 && rm -rf $HOME/openmpi-*
RUN ln -sf $OMPI_DIR/bin/* /usr/bin/
