ARG STACK
FROM ${STACK}
RUN touch /on-top
