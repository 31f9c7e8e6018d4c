description: rccl-probe, a small HIP and RCCL program that says what it finds
prefix: /opt/rccl-probe
needs: [rccl]
optional_needs: [rocm-shim]
gpu: true
files: [probe.cpp]
checks:
  - name: RCCL loads
    when: {rccl: built}
    run: rccl-probe --expect "$RCCL_PREFIX/lib/librccl.so.1" --no-gpu
  - name: all-reduce in one process
    tier: gpu
    when: {rccl: built}
    run: rccl-probe --expect "$RCCL_PREFIX/lib/librccl.so.1"
    expect: all-reduce verified
  # A base may have it in lib64, or in Debian's folder for the architecture.
  - name: RCCL loads
    when: {rccl: from_base}
    run: rccl-probe --expect "$(find -L "$RCCL_PREFIX"/lib* -maxdepth 2 -name librccl.so.1 -print -quit)" --no-gpu
  - name: all-reduce in one process
    tier: gpu
    when: {rccl: from_base}
    run: rccl-probe --expect "$(find -L "$RCCL_PREFIX"/lib* -maxdepth 2 -name librccl.so.1 -print -quit)"
    expect: all-reduce verified
