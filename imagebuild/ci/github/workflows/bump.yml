name: Bump

on:
  schedule:
    - cron: "43 5 * * 1"
  workflow_dispatch:

permissions:
  contents: read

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
    env:
      RECIPE: ${{ vars.IMAGEBUILD_BUMP_RECIPE }}
      IMAGEBUILD_SOURCE_DIR: ${{ vars.IMAGEBUILD_SOURCE_DIR }}
    steps:
      - uses: actions/checkout@v6
        with:
          persist-credentials: false
      - uses: ./.github/actions/setup
      - id: bump
        run: |
          mkdir -p "$IMAGEBUILD_EVIDENCE"
          status=0
          imagebuild outdated "$RECIPE" --json >"$IMAGEBUILD_EVIDENCE/outdated.json" || status=$?
          names=$(jq -r '[.recipes[].components[] | select(any(.newer[]; .forbidden | not)).name] | unique[]' \
            "$IMAGEBUILD_EVIDENCE/outdated.json")
          for name in $names; do
            imagebuild bump "$RECIPE" "$name" --latest || status=$?
          done
          imagebuild diff --changed-since HEAD --markdown >"$IMAGEBUILD_EVIDENCE/changes.md"
          exit "$status"
      # A bump is all or nothing, so those that worked are proposed even if another failed.
      - id: propose
        if: ${{ !cancelled() }}
        env:
          GH_TOKEN: ${{ secrets.BUMP_TOKEN }} # a pull request from the job's own token starts no workflow
        run: |
          git add --all
          git diff --cached --quiet && exit
          branch=bump/$RECIPE title="Bump $RECIPE"
          git -c user.name=imagebuild -c user.email=imagebuild@localhost commit --quiet --message "$title"
          git -c credential.helper= -c credential.helper='!gh auth git-credential' push --force origin "HEAD:refs/heads/$branch"
          if [[ $(gh pr list --head "$branch" --json number --jq length) == 0 ]]; then
            gh pr create --head "$branch" --title "$title" --body-file "$IMAGEBUILD_EVIDENCE/changes.md"
          else
            gh pr edit "$branch" --body-file "$IMAGEBUILD_EVIDENCE/changes.md"
          fi
      - uses: actions/upload-artifact@v6
        if: always()
        with:
          name: evidence-bump
          path: ${{ runner.temp }}/evidence
          overwrite: true
