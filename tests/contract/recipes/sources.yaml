# A git tag with a subdir, a patch and a build output, and an archive whose build uses that output.
base: {image: "example.invalid/base:1"}
gpu_targets: [gfx942, gfx950]
components:
  library:
    git: https://example.invalid/library.git
    tag: v1.0
    subdir: projects/library
    patches: [library.patch]
    build_output: true
    ccache_depend: true
    build: make GPUS="$GPU_TARGETS" install && cp -r include "$OUT"
  plugin:
    version: "2.0"
    url: https://example.invalid/plugin-{version}.tar.gz
    needs: [library]
    build: make -j"$(nproc)" HEADERS="$LIBRARY_OUT" install
