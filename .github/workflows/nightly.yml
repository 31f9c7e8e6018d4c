name: Nightly

on:
  schedule:
    - cron: "17 2 * * *"
  workflow_dispatch:

permissions:
  contents: read
  id-token: write # for Amazon ECR
  packages: write # for GHCR

concurrency:
  group: nightly
  cancel-in-progress: true

defaults:
  run:
    shell: bash # with pipefail

jobs:
  nightly:
    uses: ./.github/workflows/pipeline.yml
    secrets: inherit
    with:
      nightly: true
      tags: "{recipe}-nightly {recipe}-{date}"

  audit:
    needs: nightly
    if: ${{ !cancelled() && vars.IMAGEBUILD_REPOSITORY != '' }}
    runs-on: [self-hosted, builder]
    timeout-minutes: 720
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
      - id: audit
        env:
          RECIPES: ${{ vars.IMAGEBUILD_RECIPES || '--all' }}
          IMAGEBUILD_CACHE: ${{ vars.IMAGEBUILD_CACHE }}
          IMAGEBUILD_NETWORK: ${{ vars.IMAGEBUILD_NETWORK }}
          IMAGEBUILD_SOURCE_DIR: ${{ vars.IMAGEBUILD_SOURCE_DIR }}
        run: |
          read -ra recipes <<<"$RECIPES"
          exec bash .github/imagebuild/audit.sh "${recipes[@]}"
      - uses: actions/upload-artifact@v6
        if: always()
        with:
          name: evidence-audit
          path: ${{ runner.temp }}/evidence
          overwrite: true
