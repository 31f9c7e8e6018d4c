# The real clang-offload-bundler, of a version that compresses, where a ROCm has it.
ARG DEBIAN
FROM ${DEBIAN}
RUN apt-get update \
 && DEBIAN_FRONTEND=noninteractive apt-get install -y --no-install-recommends libclang-cpp19 \
 && apt-get download clang-tools-19 llvm-19 && for deb in ./*.deb; do dpkg-deb --extract "$deb" /unpacked; done \
 && install -D -t /opt/rocm/llvm/bin /unpacked/usr/lib/llvm-19/bin/clang-offload-bundler /unpacked/usr/lib/llvm-19/bin/llvm-objcopy \
 && rm -r /unpacked ./*.deb
