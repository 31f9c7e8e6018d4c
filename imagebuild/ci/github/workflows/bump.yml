name: Bump

on:
  schedule:
    - cron: "43 5 * * 1"
  workflow_dispatch:

permissions:
  contents: read
  id-token: write # for Amazon ECR
  packages: read # for GHCR

concurrency: bump

defaults:
  run:
    shell: bash # with pipefail

jobs:
  bump:
    if: vars.IMAGEBUILD_BUMP_RECIPE != ''
    runs-on: [self-hosted, builder] # where the bundles are
    timeout-minutes: 60
    environment: release
    steps:
      - uses: actions/checkout@v6
        with:
          persist-credentials: false
      - uses: ./.github/actions/setup
      - uses: ./.github/actions/login
        with:
          variables: ${{ toJSON(vars) }}
          password: ${{ secrets.REGISTRY_PASSWORD }}
      - id: bump
        env:
          RECIPE: ${{ vars.IMAGEBUILD_BUMP_RECIPE }}
          IMAGEBUILD_SOURCE_DIR: ${{ vars.IMAGEBUILD_SOURCE_DIR }}
          BUMP_TOKEN: ${{ secrets.BUMP_TOKEN }} # a pull request from the job's own token starts no workflow
        run: exec bash .github/imagebuild/propose.sh github origin "$RECIPE"
