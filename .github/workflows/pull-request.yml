# A pull request's code is not trusted: no job here has a secret, or writes to a registry.
name: Pull request

on:
  pull_request:
    types: [opened, synchronize, reopened, labeled]

permissions:
  contents: read

defaults:
  run:
    shell: bash # with pipefail

env:
  TARGET: origin/${{ github.base_ref }}

jobs:
  review:
    runs-on: ubuntu-latest
    timeout-minutes: 20
    outputs:
      affected: ${{ steps.diff.outputs.affected }}
    steps:
      - uses: actions/checkout@v6
        with:
          persist-credentials: false
          fetch-depth: 0
      - uses: ./.github/actions/setup
      - id: lint
        run: |
          imagebuild lint
          if [[ -d dockerfiles ]]; then imagebuild render --all --check; fi
      - id: diff
        if: ${{ !cancelled() }}
        run: |
          affected=$(imagebuild diff --changed-since "$TARGET" --json | jq '.diffs != []')
          echo "affected=$affected" >>"$GITHUB_OUTPUT"
      - id: plan
        run: exec imagebuild plan --changed-since "$TARGET" --locked

  # The label admits the commit that it was put on. It checks nothing out, as it may write.
  gate:
    needs: review
    runs-on: ubuntu-latest
    timeout-minutes: 5
    permissions:
      pull-requests: write
    outputs:
      admitted: ${{ steps.gate.outputs.admitted }}
    steps:
      - id: gate
        env:
          GH_TOKEN: ${{ github.token }}
          ACTION: ${{ github.event.action }}
          LABEL: ${{ github.event.label.name }}
          SENDER: ${{ github.event.sender.login }}
          AUTHOR: ${{ github.event.pull_request.user.login }}
          NUMBER: ${{ github.event.number }}
          AFFECTED: ${{ needs.review.outputs.affected }}
        run: |
          may_write() {
            [[ $(gh api "repos/$GITHUB_REPOSITORY/collaborators/$1/permission" --jq .permission) =~ ^(admin|write)$ ]]
          }
          admitted=false
          if [[ $ACTION == labeled ]]; then
            if [[ $LABEL == ciflow/rocm ]] && may_write "$SENDER"; then
              admitted=true
            fi
          elif [[ $AFFECTED == true ]] && may_write "$AUTHOR" && may_write "$SENDER"; then
            # A label from this token starts no workflow, so this run goes on by itself.
            admitted=true
            gh api --silent "repos/$GITHUB_REPOSITORY/issues/$NUMBER/labels" --raw-field 'labels[]=ciflow/rocm' ||
              echo "::notice::The token of a fork's pull request cannot add ciflow/rocm."
          fi
          echo "admitted=$admitted" >>"$GITHUB_OUTPUT"

  gpu:
    # A skipped job counts as passed, so it must not take the name of one that has run.
    name: ${{ needs.gate.outputs.admitted == 'true' && 'gpu' || 'gpu, not started' }}
    needs: [review, gate]
    if: needs.gate.outputs.admitted == 'true'
    runs-on: [self-hosted, rocm-untrusted]
    timeout-minutes: 720
    concurrency:
      group: gpu-${{ github.event.number }}
      cancel-in-progress: true
    env:
      IMAGEBUILD_CACHE: ${{ vars.IMAGEBUILD_CACHE }}
      IMAGEBUILD_NETWORK: ${{ vars.IMAGEBUILD_NETWORK }}
      IMAGEBUILD_SOURCE_DIR: ${{ vars.IMAGEBUILD_SOURCE_DIR }}
    steps:
      - uses: actions/checkout@v6
        with:
          persist-credentials: false
          fetch-depth: 0
      - uses: ./.github/actions/setup
      - id: build
        env:
          AFFECTED: ${{ needs.review.outputs.affected }}
          RECIPES: ${{ vars.IMAGEBUILD_RECIPES || '--all' }}
        run: |
          read -ra recipes <<<"$RECIPES"
          [[ $AFFECTED != true ]] || recipes=(--changed-since "$TARGET")
          exec imagebuild build "${recipes[@]}" --locked --cache-read-only
      # A build that publishes nothing may skip checks. This one is here to run them.
      - id: no-skip
        run: jq --exit-status 'all(.recipes[].checks[]; .tier != "gpu" or .result == "pass")' "$IMAGEBUILD_EVIDENCE/result.json"
      - uses: actions/upload-artifact@v6
        if: always()
        with:
          name: evidence-gpu
          path: ${{ runner.temp }}/evidence
          overwrite: true
