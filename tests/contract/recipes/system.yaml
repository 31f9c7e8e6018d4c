# Packages from apt, and system components with and without a build.
base: {image: "example.invalid/base:1", platform: linux/arm64}
apt: [numactl]
components:
  shim: {kind: system, install: touch /etc/shim}
  library: {needs: [shim], build_apt: [make], run_apt: [zlib1g], build: touch "$PREFIX/file"}
  application:
    kind: system
    file: application.tar
    build: cp application "$OUT"
    install: cp "$OUT/application" /usr/local/bin
