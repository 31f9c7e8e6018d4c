# Your own Dockerfile on top. It is built last, and checked and released as a part of the image.
schema: 1
extends: v25.11-ainic
dockerfile: on-top/Dockerfile
checks:
  - name: prints
    run: rccl-version
