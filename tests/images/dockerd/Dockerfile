# Only to take newer Docker engines from: that of Debian stable, and that of Debian unstable.
# The mirror may be a snapshot, whose index of unstable expires after a week.
ARG DEBIAN
FROM ${DEBIAN}
COPY unpack.sh /
RUN sh /unpack.sh /engines/stable \
 && mirror=$(apt-get indextargets --format '$(REPO_URI)' | head -n 1) \
 && echo "deb [check-valid-until=no] $mirror sid main" >/etc/apt/sources.list.d/unstable.list \
 && sh /unpack.sh /engines/unstable
