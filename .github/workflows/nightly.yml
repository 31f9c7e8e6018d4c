name: Nightly

on:
  schedule:
    - cron: "17 2 * * *"
  workflow_dispatch:

permissions:
  contents: read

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
      - id: audit
        env:
          RECIPES: ${{ vars.IMAGEBUILD_RECIPES || '--all' }}
          IMAGEBUILD_CACHE: ${{ vars.IMAGEBUILD_CACHE }}
          IMAGEBUILD_NETWORK: ${{ vars.IMAGEBUILD_NETWORK }}
          IMAGEBUILD_SOURCE_DIR: ${{ vars.IMAGEBUILD_SOURCE_DIR }}
          IMAGEBUILD_PULL_REGISTRY: ${{ vars.IMAGEBUILD_REGISTRY }}
          IMAGEBUILD_PULL_USERNAME: ${{ vars.IMAGEBUILD_USERNAME }}
          IMAGEBUILD_PULL_PASSWORD: ${{ secrets.REGISTRY_PASSWORD }}
        run: |
          read -ra recipes <<<"$RECIPES"
          exec bash .github/imagebuild/audit.sh "${recipes[@]}"
      - uses: actions/upload-artifact@v6
        if: always()
        with:
          name: evidence-audit
          path: ${{ runner.temp }}/evidence
          overwrite: true

  compare:
    needs: nightly
    if: ${{ !cancelled() && startsWith(needs.nightly.outputs.images, '[{') }}
    runs-on: ubuntu-latest
    timeout-minutes: 30
    permissions:
      contents: read
      actions: read
    strategy:
      fail-fast: false
      matrix:
        include: ${{ fromJSON(needs.nightly.outputs.images) }}
    steps:
      - uses: actions/checkout@v6
        with:
          persist-credentials: false
      - uses: ./.github/actions/setup
      - id: compare
        env:
          GH_TOKEN: ${{ github.token }}
          ARTIFACT: evidence-verify-${{ matrix.recipe }}
        run: |
          has_measurements() {
            gh run download "$1" --name "$ARTIFACT" --dir "$RUNNER_TEMP/$1" &&
              jq --exit-status 'any(.recipes[].checks[]; .measurement.verdict == "pass")' "$RUNNER_TEMP/$1/result.json"
          }
          nights=$(gh run list --workflow nightly.yml --status completed --limit 7 --json databaseId --jq '.[].databaseId')
          if has_measurements "$GITHUB_RUN_ID"; then
            for night in $nights; do
              if has_measurements "$night"; then
                exec imagebuild compare "$RUNNER_TEMP/$night" "$RUNNER_TEMP/$GITHUB_RUN_ID" \
                  --min-size 1M --html "$IMAGEBUILD_EVIDENCE/compare.html"
              fi
            done
          fi
          echo "::notice::There are no two nights with measurements to compare."
      - uses: actions/upload-artifact@v6
        if: always()
        with:
          name: evidence-compare-${{ matrix.recipe }}
          path: ${{ runner.temp }}/evidence
          overwrite: true
