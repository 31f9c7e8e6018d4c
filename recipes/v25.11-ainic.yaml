# yaml-language-server: $schema=recipe.schema.json
schema: 1
extends: v25.10-ainic
description: Primus v25.11 with the AINIC stack

base:
  image: docker.io/rocm/primus:v25.11
