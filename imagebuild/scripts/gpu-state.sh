#!/usr/bin/env bash
# What a GPU check finds in its container. It is evidence, and judges nothing.
set +e

id
ls -l /dev/kfd /dev/dri
echo "locked memory: $(ulimit -l); stack: $(ulimit -s)"
env | grep -E '^(NCCL|RCCL|HSA|HIP|ROCR|ROCM|GPU|LD)_' | grep -viE '^[^=]*(token|secret|pass|key|auth)' | sort
PATH=$PATH:/opt/rocm/bin
rocm-smi || amd-smi list || echo "The image has no working rocm-smi."
