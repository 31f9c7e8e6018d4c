# The parent with more copies of its files, so that both their size and their number grow.
ARG PARENT
FROM ${PARENT}
ARG COPIES
RUN for copy in $(seq "$COPIES"); do mkdir -p "/copies/$copy" && cp -a /etc /usr /var "/copies/$copy" || exit; done
