ARG DEBIAN
FROM ${DEBIAN}
RUN apt-get update \
 && DEBIAN_FRONTEND=noninteractive apt-get install -y --no-install-recommends docker-registry \
 && printf 'version: 0.1\nstorage:\n  filesystem: {rootdirectory: /data}\n' >/config.yml
CMD ["docker-registry", "serve", "/config.yml"]
