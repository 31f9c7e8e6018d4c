description: rccl-probe, a small HIP and RCCL program that says what it finds
prefix: /opt/rccl-probe
needs: [rccl]
optional_needs: [rocm-shim]
gpu: true
files: [probe.cpp]
checks:
  - name: RCCL loads
    run: rccl-probe --expect "$RCCL_PREFIX/lib/librccl.so.1" --no-gpu
  - name: all-reduce in one process
    tier: gpu
    run: rccl-probe --expect "$RCCL_PREFIX/lib/librccl.so.1"
    expect: all-reduce verified
