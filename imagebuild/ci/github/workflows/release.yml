name: Release

on:
  push:
    branches: [main]
    tags: ["v*"]
  workflow_dispatch:

permissions:
  contents: read
  id-token: write # for Amazon ECR
  packages: write # for GHCR

# A run may be cut off anywhere: the next one finishes its work.
concurrency:
  group: release-${{ github.ref }}
  cancel-in-progress: true

jobs:
  release:
    uses: ./.github/workflows/pipeline.yml
    secrets: inherit
    with:
      tags: ${{ github.ref_type == 'tag' && '{recipe}-{env.GITHUB_REF_NAME}' || '' }}
