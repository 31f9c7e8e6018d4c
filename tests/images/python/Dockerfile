# The tools, with Debian's pip and the whole of Python's standard library.
ARG DEBIAN
ARG TOOLCHAIN
ARG TOOLS
FROM ${DEBIAN} AS download
RUN apt-get update && apt-get download python3-pip && dpkg-deb --extract python3-pip_*.deb /pip

FROM ${TOOLCHAIN} AS python
COPY --from=download /pip/usr/lib/python3/dist-packages /files/python3/dist-packages
RUN cp -a /usr/lib/python3.* /files && python3 -m compileall -q /files/python3

FROM ${TOOLS}
COPY --from=python /files /usr/lib
COPY --from=python /etc/ssl/certs/ca-certificates.crt /etc/ssl/certs/
