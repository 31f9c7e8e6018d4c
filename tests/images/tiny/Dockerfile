# The least that imagebuild builds on. A small base makes every build step, and every push, quick.
ARG DEBIAN
FROM ${DEBIAN} AS debian
RUN mkdir /tiny && cd /tiny && mkdir -p etc opt root usr/bin usr/sbin usr/lib usr/lib64 && mkdir -m 1777 tmp \
 && for folder in bin sbin lib lib64; do ln -s usr/$folder $folder; done \
 && for name in bash sh cat chmod comm cp dirname echo env false find grep head id install ldconfig ldd ln ls \
        mkdir mktemp mv nproc realpath rm rmdir sed sleep sort stat tee touch tr true wc yes; do \
        program=$(readlink -f "$(which $name)") && cp "$program" usr/bin/$name \
        && for library in $(ldd "$program" 2>/dev/null | grep -o '/lib[^ ]*'); do \
            cp --parents --dereference "/usr$library" .; done; \
    done \
 && cp --parents /etc/passwd /etc/group /etc/os-release /etc/ld.so.conf /etc/ld.so.conf.d/* .

FROM scratch
COPY --from=debian /tiny /
CMD ["bash"]
