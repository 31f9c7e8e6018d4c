name: Set up imagebuild
description: Installs imagebuild for the steps that follow, and gives them a folder for their evidence.
inputs:
  package:
    description: What pip installs. In a project that holds only recipes, name imagebuild's repository at a commit.
    default: .
runs:
  using: composite
  steps:
    # It has no Python for most other systems, so a self-hosted runner uses its own.
    - uses: actions/setup-python@v6
      if: runner.environment == 'github-hosted'
      with:
        python-version: "3.12"
    - shell: bash
      env:
        PACKAGE: ${{ inputs.package }}
      run: |
        for python in python3 python3.{14,13,12,11} ""; do
          if [[ -z $python ]]; then
            echo "::error::This runner needs Python 3.11 or later on its PATH, with the venv module."
            exit 1
          fi
          "$python" -c 'import sys, ensurepip; sys.exit(sys.version_info < (3, 11))' 2>/dev/null && break
        done
        "$python" -m venv "$RUNNER_TEMP/imagebuild"
        "$RUNNER_TEMP/imagebuild/bin/pip" install --quiet "$PACKAGE"
        echo "$RUNNER_TEMP/imagebuild/bin" >>"$GITHUB_PATH"
        echo "IMAGEBUILD_EVIDENCE=$RUNNER_TEMP/evidence" >>"$GITHUB_ENV"
