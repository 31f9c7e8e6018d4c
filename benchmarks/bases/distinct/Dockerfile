# The parent with BYTES or more in copies of /usr. Each has other bytes, or a squashfs would hold only one.
ARG PARENT
FROM ${PARENT}
ARG BYTES
RUN for copy in $(seq $((BYTES / $(du -sb /usr | cut -f1) + 1))); do \
        mkdir -p "/copies/$copy" && cp -a /usr "/copies/$copy" && find "/copies/$copy" -type f -print0 \
        | xargs -0 perl -0777 -i -pe "\$_ ^= chr($copy) x length" || exit; \
    done
