#!/usr/bin/env bash
# Runs at each start of a kept tree's container: takes in the edits, compiles, and hands the result over.
#
# $DEV/pristine is the source as it was sent, and $FILES/source the tree that is built. These files in
# $DEV say how the earlier runs went:
#   built        `build` has succeeded once.
#   needs-build  `rebuild` is not enough.
#   unfinished   The last run did not end well.
#   editing      It stopped while the tree was being changed.
#   unprepared   It stopped in `prepare`.
# shellcheck disable=SC2034  # arrays are passed by name
set -euo pipefail
shopt -s nullglob extglob
# shellcheck source=imagebuild/scripts/dev-files.sh
source "${0%/*}/dev-files.sh"
# This sets FILES, INCOMING, SUBDIR, SLOT, START_OVER, REBUILDS, REINSTALLS and JOBS.
# shellcheck source=/dev/null
source "$DEV/settings.sh"

tree=$FILES/source
result=${PREFIX:-$FILES/out}

start_over() {
    echo "$1"
    exit "$START_OVER"
}

# Puts the files in the array $1 back as they were sent. To make, they are new.
restore() {
    local -n paths=$1
    local path
    for path in "${paths[@]}"; do
        if exists "$DEV/pristine/$path" && ! { is_folder "$DEV/pristine/$path" && is_folder "$tree/$path"; }; then
            rm -rf "${tree:?}/$path"
            touch --no-dereference "$DEV/pristine/$path"
            (cd "$DEV/pristine" && cp --archive --parents "$path" "$tree")
        fi
    done
}

# `prepare` runs each time, on the source as it was sent.
undo_prepare() {
    local made taken rewritten path
    rm -rf "$DEV/undone"
    [[ -e $DEV/made ]] || return 0
    read_names rewritten < <(only_in "$DEV/made" <(exact_listing "$tree"))
    ((${#rewritten[@]} == 0)) || touch "$DEV/needs-build" # which has changed a prepared file again
    read_names made <"$DEV/made"
    for path in "${made[@]}"; do
        if exists "$tree/$path"; then
            mkdir -p "$DEV/undone/${path%/*}"
            mv "$tree/$path" "$DEV/undone/$path"
        fi
    done
    read_names taken <"$DEV/taken"
    restore taken
    rm "$DEV/made"
    # What a failed run made from these files may be damaged, so they must not get their old times back.
    [[ ! -e $DEV/unfinished ]] || rm -rf "$DEV/undone"
}

# Tells whether the build has changed, removed or created the file $1 of the source.
was_rewritten() {
    local sent=$DEV/pristine/$1 built=$tree/$1
    [[ ! -L $sent || ! -L $built ]] && [[ ! -d $sent || ! -d $built ]] && [[ $sent -nt $built || $sent -ot $built ]]
}

# make links nothing again when a source file is gone, and would go on using its object file.
forget_objects_of() {
    local name=${1##*/} objects object linked
    [[ $name == *.@(c|cc|cpp|cxx|C|cu|hip|s|S|f|f90|F90) ]] || return 0
    mapfile -d '' -t objects < <(find . -type f '(' -name "${name%.*}.o" -o -name "${name%.*}.lo" \
        -o -name "*-${name%.*}.o" -o -name "*-${name%.*}.lo" -o -name "$name.o" ')' -print0)
    for object in "${objects[@]}"; do
        exists "$DEV/pristine/$object" && continue
        mapfile -d '' -t linked < <(linked_after "$object")
        for_names linked rm -f
        rm -f "$object"
    done
}

take_edits() {
    local path old=()
    for path in "${changed[@]}"; do
        ! was_rewritten "$path" || touch "$DEV/needs-build"
        is_folder "$INCOMING/source/$path" && is_folder "$tree/$path" && continue
        old+=("$tree/$path" "$DEV/pristine/$path")
        exists "$INCOMING/source/$path" || deleted+=("$path")
    done
    for_names old rm -rf
    # The engine's clock decides, whatever times the files have on the user's machine.
    touch "$INCOMING"
    find "$INCOMING/source" -exec touch --no-dereference --reference "$INCOMING" {} +
    cp --archive "$INCOMING/source/." "$DEV/pristine"
    cp --archive "$INCOMING/source/." "$tree"
    for path in "${deleted[@]}"; do
        (cd "$tree" && forget_objects_of "$path")
    done
}

# Runs the script $1, `build` or `rebuild`, as a step's compile would.
compile() {
    echo "imagebuild: running \`$1\`"
    [[ ! -e $DEV/prepares ]] || exact_listing "$tree" >"$DEV/unprepared"
    local status=0
    KEPT_TREE_SCRIPT=$FILES/.$1.sh bash "$FILES/_compile.sh" "$SUBDIR" || status=$?
    if [[ -e $DEV/unprepared && -e $DEV/built ]]; then
        start_over "\`prepare\` cannot run twice in one place"
    fi
    ((status == 0)) || exit "$status"
}

build_again() {
    local rewritten
    touch "$DEV/needs-build" "$DEV/editing"
    read_names rewritten < <(only_in <(listing "$DEV/pristine" %T@,%s) <(listing "$tree" %T@,%s))
    restore rewritten
    rm -rf "$result" "$FILES/out" "$DEV/editing"
    compile build
}

# Tells whether `rebuild` has installed all that the last run did, apart from files that were deleted.
has_reinstalled_all() {
    local lacking path
    local -A is_deleted=()
    for path in "${deleted[@]}"; do
        is_deleted[${path##*/}]=1
    done
    read_names lacking < <(only_in "$DEV/installed" <(listing "$result" file))
    for path in "${lacking[@]}"; do
        [[ -n ${is_deleted[${path##*/}]:-} ]] || exists "$result/$path" || return 1
    done
}

# The container's memory does not outlast the run, as its disk does.
if [[ -d $INCOMING/secrets ]]; then
    mv "$INCOMING/secrets" /dev/shm/secrets
    mkdir -p /run/secrets
    ln --symbolic --force /dev/shm/secrets/* /run/secrets
fi
mkdir -p "$INCOMING/source" "$tree"
deleted=()

if [[ ! -e $DEV/built ]]; then
    [[ -z $PREFIX ]] || bash "$FILES/_claim-prefix.sh" "$PREFIX"
    mv "$INCOMING/source" "$DEV/pristine"
    cp --archive "$DEV/pristine/." "$tree"
    compile build
    echo "imagebuild: size: $(($(find /imagebuild "$result" -type f -printf '%s+')0))"
else
    [[ ! -e $DEV/editing && ! -e $DEV/unprepared ]] || start_over "an earlier run was cut off"
    touch "$DEV/editing"
    undo_prepare
    mapfile -d '' -t changed <"$INCOMING/changed"
    take_edits
    mv "$DEV/editing" "$DEV/unfinished"
    if [[ -e $DEV/needs-build || $REBUILDS == false ]]; then
        build_again
    elif [[ $REINSTALLS == true ]]; then
        find "$result" ! -type d -delete
        compile rebuild
        if ! has_reinstalled_all; then
            touch "$DEV/editing"
            undo_prepare
            build_again
        fi
    else
        compile rebuild
    fi
fi

listing "$result" file >"$DEV/installed"
mirror "$result" "$SLOT" "$DEV/slot-${SLOT##*/}"
touch "$DEV/built"
rm -rf "$DEV/needs-build" "$DEV/unfinished" "$DEV"/incoming-*
