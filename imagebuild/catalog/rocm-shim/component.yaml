description: /opt/rocm, for a base whose ROCm came by pip. Set base.rocm_path to the SDK's root.
kind: system
checks:
  - name: links
    tier: static
    run: test /opt/rocm -ef "$ROCM_PATH" -a -x /opt/rocm/bin/hipcc && echo "/opt/rocm is $ROCM_PATH"
