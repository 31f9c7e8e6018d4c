name: Set up imagebuild
description: Installs imagebuild for the steps that follow, and gives them a folder for their evidence.
inputs:
  package:
    description: What pip installs. In a project that holds only recipes, name imagebuild's repository at a commit.
    default: .
runs:
  using: composite
  steps:
    - uses: actions/setup-python@v5
      with:
        python-version: "3.12"
    - shell: bash
      env:
        PACKAGE: ${{ inputs.package }}
      run: |
        python -m venv "$RUNNER_TEMP/imagebuild"
        "$RUNNER_TEMP/imagebuild/bin/pip" install --quiet "$PACKAGE"
        echo "$RUNNER_TEMP/imagebuild/bin" >>"$GITHUB_PATH"
        echo "IMAGEBUILD_EVIDENCE=$RUNNER_TEMP/evidence" >>"$GITHUB_ENV"
