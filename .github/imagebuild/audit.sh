#!/usr/bin/env bash
# Compiles one component of these recipes with no cache, another each day, and reports whether the
# cached result is the same. It changes nothing.
set -euo pipefail

# shellcheck disable=SC2016  # for jq to expand
compiles='[.recipes[] | .name as $recipe | .steps[] | select(.compiles) | . + {recipe: $recipe}] | unique_by(.key)'
todays='select(length > 0) | .[(now / 86400 | floor) % length] | "\(.recipe) \(.name)"'
chosen=$(imagebuild plan "$@" --locked --json | jq --raw-output "$compiles | $todays")
if [[ -z $chosen ]]; then
    echo "These recipes compile nothing."
    exit
fi
read -r recipe step <<<"$chosen"
exec imagebuild build "$recipe" --locked --step "$step" --rebuild "$step" --cache-read-only
