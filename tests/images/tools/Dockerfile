# The toolchain, with a tenth of its files. Some storage drivers walk them all at each instruction.
ARG TOOLCHAIN
FROM ${TOOLCHAIN} AS pruned
COPY prune.sh /tmp/
RUN bash /tmp/prune.sh

FROM scratch
COPY --from=pruned / /
CMD ["bash"]
