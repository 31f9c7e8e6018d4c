# One release for two bundles. UCX, Open MPI and RCCL are compiled once, for both.
schema: 1
extends: v25.11-ainic
matrix:
  ainic.version: [1.117.5-a-38, 1.117.5-a-56]
