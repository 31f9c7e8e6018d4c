# The real clang-offload-bundler, of a version that compresses, where a ROCm has it.
ARG DEBIAN
FROM ${DEBIAN}
RUN apt-get update \
 && DEBIAN_FRONTEND=noninteractive apt-get install -y --no-install-recommends libclang-cpp19 \
 && apt-get download clang-tools-19 && dpkg-deb --extract clang-tools-19_*.deb /unpacked \
 && install -D -t /opt/rocm/llvm/bin /unpacked/usr/lib/llvm-19/bin/clang-offload-bundler \
 && rm -r /unpacked ./*.deb
