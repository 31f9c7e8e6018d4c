# The parent with more copies of its files. Each has other bytes, or a squashfs would hold only one.
ARG PARENT
FROM ${PARENT}
ARG COPIES
RUN for copy in $(seq "$COPIES"); do \
        mkdir -p "/copies/$copy" && cp -a /usr "/copies/$copy" && find "/copies/$copy" -type f -print0 \
        | xargs -0 perl -0777 -i -pe "\$_ ^= chr($copy) x length" || exit; \
    done
