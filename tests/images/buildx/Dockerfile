# Only to take Debian's buildx from, for hosts that have none.
ARG DEBIAN
FROM ${DEBIAN}
RUN apt-get update && apt-get download docker-buildx && dpkg-deb --extract docker-buildx_*.deb /unpacked \
 && install -D "$(find /unpacked -path "*/cli-plugins/docker-buildx")" /cli-plugins/docker-buildx && rm -r /unpacked ./*.deb
