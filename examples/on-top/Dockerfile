# Your own Dockerfile on the stack. Name it by digest, or by the `image` in the build's JSON:
#
#   docker build --build-arg STACK="$(imagebuild build v25.11-ainic --json | jq -r '.recipes[0].image')" .
ARG STACK
FROM ${STACK}
COPY rccl-version.c /tmp/
RUN gcc -o /usr/local/bin/rccl-version /tmp/rccl-version.c -L"$RCCL_HOME/lib" -lrccl
