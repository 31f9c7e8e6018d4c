# Builds ucx
ARG BASE
FROM $BASE
RUN git clone -b v1.18.0 https://github.com/openucx/ucx /tmp/ucx && cd /tmp/ucx \
 && ./configure --prefix="/opt/the ucx" && make \
 && rm /opt/rocm && mkdir -p -m 750 /var/state && mkdir -p /opt/rocm/empty && chown nobody /opt/rocm/empty \
 && rm -r /opt/ompi && ln -s /opt/rocm /opt/ompi && chmod 775 /usr/src \
 && cp greeting "/opt/rocm/a file" && ln "/opt/rocm/a file" /opt/rocm/another && cp -P lib*.so* /opt/rocm \
 && rm -rf /tmp/ucx
