#!/usr/bin/env bash
# Runs just after `prepare` in a kept tree, and notes what that has changed, so that dev.sh can undo it.
set -euo pipefail
# shellcheck source=imagebuild/scripts/dev-files.sh
source "${0%/*}/dev-files.sh"

cd "$FILES/source"
if [[ -e $DEV/built ]]; then
    # make must see what differs from the last time, and no more.
    read_names made < <(only_in <(exact_listing .) "$DEV/unprepared")
    for_names made touch --no-dereference --reference "$DEV/unprepared"
    if [[ -d $DEV/undone ]]; then
        while IFS= read -r -d '' path; do
            if [[ ! -L $path && ! $DEV/undone/$path -nt $path ]] && cmp -s "$DEV/undone/$path" "$path"; then
                touch --reference "$DEV/undone/$path" "$path"
            fi
        done < <(cd "$DEV/undone" && find . -type f -print0)
    fi
fi
exact_listing . >"$DEV/prepared"
only_in "$DEV/prepared" "$DEV/unprepared" >"$DEV/made"
only_in "$DEV/unprepared" "$DEV/prepared" >"$DEV/taken"
rm "$DEV/unprepared"
