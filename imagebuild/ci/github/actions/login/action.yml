name: Log in to the registry
description: Gives the steps that follow an account, for Amazon ECR, for GHCR or from a password.
inputs:
  variables:
    description: The variables of the repository and its environment, as JSON.
    required: true
  password:
    description: The password of IMAGEBUILD_USERNAME.
runs:
  using: composite
  steps:
    - id: registry
      shell: bash
      env:
        REGISTRY: ${{ fromJSON(inputs.variables).IMAGEBUILD_REGISTRY }}
        REPOSITORY: ${{ fromJSON(inputs.variables).IMAGEBUILD_REPOSITORY }}
        ROLE: ${{ fromJSON(inputs.variables).IMAGEBUILD_AWS_ROLE }}
      run: |
        HOST=${REGISTRY:-${REPOSITORY%%/*}}
        echo "host=$HOST" >>"$GITHUB_OUTPUT"
        if [[ -z $ROLE ]]; then
          exit
        elif [[ $HOST =~ ^[0-9]{12}\.dkr[.-]ecr(-fips)?\.([a-z0-9-]+)\. ]]; then
          echo "region=${BASH_REMATCH[2]}" >>"$GITHUB_OUTPUT"
        else
          echo "::error::IMAGEBUILD_AWS_ROLE is set, but the registry is not ACCOUNT.dkr.ecr.REGION.amazonaws.com."
          exit 2
        fi
    - uses: aws-actions/configure-aws-credentials@v6
      if: steps.registry.outputs.region != ''
      with:
        role-to-assume: ${{ fromJSON(inputs.variables).IMAGEBUILD_AWS_ROLE }}
        aws-region: ${{ steps.registry.outputs.region }}
        mask-aws-account-id: false # It is in each image's name, and GitHub withholds a masked output.
    # No `docker login`: the jobs of a self-hosted runner share that, and it would outlast this one.
    - id: account
      shell: bash
      env:
        HOST: ${{ steps.registry.outputs.host }}
        REGION: ${{ steps.registry.outputs.region }}
        USERNAME: ${{ fromJSON(inputs.variables).IMAGEBUILD_USERNAME }}
        PASSWORD: ${{ inputs.password }}
        TOKEN: ${{ github.token }}
      run: |
        if [[ -n $REGION ]]; then
          USERNAME=AWS
          PASSWORD=$(aws ecr get-login-password --region "$REGION")
          echo "::add-mask::$PASSWORD"
        elif [[ $HOST == ghcr.io && -z $PASSWORD ]]; then
          USERNAME=$GITHUB_ACTOR PASSWORD=$TOKEN
        fi
        PASSWORD=$(tr -d '\r' <<<"$PASSWORD")
        if [[ $PASSWORD == *$'\n'* ]]; then
          echo "::error::REGISTRY_PASSWORD must be on one line."
          exit 2
        fi
        printf 'IMAGEBUILD_PUSH_%s=%s\n' REGISTRY "$HOST" USERNAME "$USERNAME" PASSWORD "$PASSWORD" >>"$GITHUB_ENV"
