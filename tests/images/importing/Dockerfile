# A small base with the programs that Dockerfiles fetch and build with, and no compiler.
ARG DEBIAN
ARG TINY
FROM ${DEBIAN} AS debian
RUN apt-get update && apt-get install --yes --no-install-recommends git make patch wget
RUN mkdir -p /more/usr/bin /more/usr/sbin && cd /more \
 && for name in basename chown cut git gzip make patch readlink sha256sum tail tar uname wget xargs; do \
        program=$(which $name) && cp "$program" usr/bin/$name \
        && for library in $(ldd "$program" | grep -o '/lib[^ ]*'); do \
            cp --parents --dereference "/usr$library" .; done; \
    done \
 && ln -s git usr/bin/git-upload-pack && mkdir -p usr/share/git-core/templates \
 && cp --parents /usr/lib/git-core/git-submodule /usr/lib/git-core/git-sh-setup /usr/lib/git-core/git-sh-i18n . \
 && cp /usr/sbin/runuser usr/sbin && for library in $(ldd /usr/sbin/runuser | grep -o '/lib[^ ]*'); do \
        cp --parents --dereference "/usr$library" .; done \
 && cp --parents /etc/pam.d/runuser /usr/lib/*/security/pam_permit.so . \
 && printf '%s sufficient pam_permit.so\n' auth session > etc/pam.d/runuser \
 && mkdir -p usr/local/bin usr/local/lib usr/src opt/rocm-7.1/lib && ln -s rocm-7.1 opt/rocm \
 && cd opt/rocm/lib && echo "the base's" > librccl.so.1.0 && ln -s librccl.so.1.0 librccl.so.1

FROM ${TINY}
COPY --from=debian /more /
COPY --chown=0:0 programs /usr/bin
ENV ROCM_PATH=/opt/rocm
