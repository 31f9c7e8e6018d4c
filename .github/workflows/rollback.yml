name: Roll back

on:
  workflow_dispatch:
    inputs:
      recipe:
        description: The recipe whose release tags move back.
        type: string
        required: true
      reason:
        description: Why the present release is withdrawn.
        type: string
        required: true
      to:
        description: The digest to go back to. By default, the release before the present one.
        type: string
      tags:
        description: The tags to move, such as {recipe}-nightly. By default, those of the present release.
        type: string

permissions:
  contents: read
  id-token: write # for Amazon ECR
  packages: write # for GHCR

concurrency: rollback-${{ inputs.recipe }}

defaults:
  run:
    shell: bash # with pipefail

jobs:
  rollback:
    runs-on: [self-hosted, builder]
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
      - id: rollback
        env:
          RECIPE: ${{ inputs.recipe }}
          REASON: ${{ inputs.reason }}
          TO: ${{ inputs.to }}
          TAGS: ${{ inputs.tags }}
          COSIGN_PRIVATE_KEY: ${{ secrets.COSIGN_PRIVATE_KEY }}
          COSIGN_PASSWORD: ${{ secrets.COSIGN_PASSWORD }}
          IMAGEBUILD_REPOSITORY: ${{ vars.IMAGEBUILD_REPOSITORY }}
        run: |
          if [[ -z $TO && $GITHUB_RUN_ATTEMPT != 1 ]]; then
            imagebuild history -- "$RECIPE"
            echo "::error::A second attempt could go back one release too far. Start a new run, with one of these digests."
            exit 2
          fi
          read -ra tags <<<"$TAGS"
          exec imagebuild rollback --reason="$REASON" ${TO:+"--to=$TO"} "${tags[@]/#/--tag=}" \
            ${COSIGN_PRIVATE_KEY:+--sign=env://COSIGN_PRIVATE_KEY} -- "$RECIPE"
      - uses: actions/upload-artifact@v6
        if: always()
        with:
          name: evidence-rollback
          path: ${{ runner.temp }}/evidence
          overwrite: true
