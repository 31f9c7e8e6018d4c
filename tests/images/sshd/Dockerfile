# The host of a remote engine. It lets in only the holder of $PUBLIC_KEY, on loopback at $PORT.
ARG DEBIAN
FROM ${DEBIAN}
RUN apt-get update \
 && DEBIAN_FRONTEND=noninteractive apt-get install -y --no-install-recommends openssh-server docker-cli \
 && mkdir -p /run/sshd /root/.ssh
CMD echo "$PUBLIC_KEY" >/root/.ssh/authorized_keys && exec /usr/sbin/sshd -D -e -o "ListenAddress=127.0.0.1:$PORT"
