# Only to take a newer Docker engine from, for `make test-containerd`.
ARG DEBIAN
FROM ${DEBIAN}
RUN apt-get update && apt-get download docker.io containerd \
 && for deb in ./*.deb; do dpkg-deb --extract "$deb" /unpacked; done \
 && mkdir /engine && find /unpacked -type f \( -name dockerd -o -name docker-proxy -o -name 'containerd*' \) \
    -path '*bin/*' -exec mv {} /engine ';' \
 && rm -r /unpacked ./*.deb
