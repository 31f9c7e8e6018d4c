name: Set up imagebuild
description: Installs imagebuild for the steps that follow, and gives them a folder for their evidence.
runs:
  using: composite
  steps:
    # It has no Python for most other systems, so a self-hosted runner uses its own.
    - uses: actions/setup-python@v6
      if: runner.environment == 'github-hosted'
      with:
        python-version: "3.12"
    - shell: bash
      run: |
        bash .github/imagebuild/install.sh "$RUNNER_TEMP/imagebuild"
        echo "$RUNNER_TEMP/imagebuild/bin" >>"$GITHUB_PATH"
        echo "IMAGEBUILD_EVIDENCE=$RUNNER_TEMP/evidence" >>"$GITHUB_ENV"
