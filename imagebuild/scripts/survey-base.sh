#!/usr/bin/env bash
# Looks at a base before anything is compiled on it. Each line of output is one finding.
set -euo pipefail

exported=${ROCM_PATH:-$RECIPES_ROCM_PATH} ROCM_PATH=$RECIPES_ROCM_PATH
[[ $exported == "$ROCM_PATH" || $exported -ef $ROCM_PATH ]] || echo "exports ROCM_PATH $exported"

for pair in $BUILT; do
    why=$(bash "$FILES/_claim-prefix.sh" "${pair#*=}") || echo "taken ${pair%%=*} $why"
done

for pair in $FROM_BASE; do
    [[ -e ${pair#*=} ]] || echo "absent ${pair%%=*} ${pair#*=}"
done

for file in "$ROCM_PATH"/{,core/}.info/version; do
    if [[ -r $file ]]; then
        echo "rocm $(<"$file") $file"
        exit
    fi
done
# pip's ROCm, and then Debian's. HIP's third number is a build's, not ROCm's.
if version=$(rocm-sdk version 2>/dev/null); then
    echo "rocm $version rocm-sdk"
elif version=$("$ROCM_PATH/bin/hipconfig" --version 2>/dev/null) && [[ $version =~ ^[0-9]+\.[0-9]+ ]]; then
    echo "rocm ${BASH_REMATCH[0]} hipconfig"
fi
