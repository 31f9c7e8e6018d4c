# rccl-version is defined in components/rccl-version/, beside this file.
schema: 1
extends: v25.11-ainic
components:
  rccl-version:
    options: {optimise: false}
