# A cluster of two nodes, both on loopback.
ARG DEBIAN
FROM ${DEBIAN}
RUN apt-get update \
 && DEBIAN_FRONTEND=noninteractive apt-get install -y --no-install-recommends \
    slurmctld slurmd slurm-client slurm-wlm-basic-plugins munge libpmix-dev docker-cli
COPY start.sh /
CMD ["bash", "/start.sh"]
