# imagebuild sets STACK. By hand, it is any image of the stack.
ARG STACK
FROM ${STACK}
COPY rccl-version.c /tmp/
RUN gcc -o /usr/local/bin/rccl-version /tmp/rccl-version.c -L"$RCCL_HOME/lib" -lrccl
