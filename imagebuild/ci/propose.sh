#!/usr/bin/env bash
# propose.sh github|gitlab REMOTE RECIPE|--all
# Opens or updates one pull request for each component that has a newer release. Components that the
# version rules tie together share one. It pushes with BUMP_TOKEN.
set -euo pipefail
system=$1 remote=$2 recipe=$3
author=imagebuild@localhost

fail() {
    echo "error: $1" >&2
    exit 2
}

git_with_token() {
    # shellcheck disable=SC2016  # for the helper's shell to expand
    git -c credential.helper= \
        -c credential.helper='!f() { echo username=x-access-token; echo "password=$BUMP_TOKEN"; }; f' "$@"
}

# publish BRANCH TITLE BODY: commits the changed files, and makes them the branch's pull request.
publish() {
    local branch=$1 title=$2 body=$3 old options=()
    git add --all
    git -c user.name=imagebuild -c user.email=$author commit --quiet --message "$title"
    old=$(git_with_token ls-remote "$remote" "refs/heads/$branch" | cut -f 1)
    if [[ -n $old ]]; then
        git_with_token fetch --quiet "$remote" "refs/heads/$branch"
        if [[ $(git log -1 --format=%ae "$old") != "$author" ]]; then
            echo "Somebody has added to $branch, so it is left as it is. To get a new proposal, delete it."
            return
        fi
    fi
    if [[ $system == gitlab ]]; then # These update the branch's merge request, if it has one.
        options=(create remove_source_branch "title=$title" "description=${body//$'\n'/\\n}")
    fi
    # A push starts the checks on the GPUs again.
    if [[ -z $old ]] || ! git diff --quiet "$old" HEAD; then
        git_with_token push --force-with-lease="refs/heads/$branch:$old" \
            "${options[@]/#/--push-option=merge_request.}" "$remote" "HEAD:refs/heads/$branch"
    fi
    if [[ $system == github ]]; then
        export GH_TOKEN=$BUMP_TOKEN
        open=$(gh pr list --head "$branch" --json number,isCrossRepository \
            --jq 'map(select(.isCrossRepository | not))[0].number // empty')
        if [[ -n $open ]]; then
            gh pr edit "$open" --title "$title" --body "$body"
        else
            gh pr create --head "$branch" --title "$title" --body "$body"
        fi
    fi
}

# propose COMPONENT...
propose() {
    local names=$* status=0 body
    # With --all, it may fail in one recipe and work in the others.
    imagebuild bump "$recipe" "$@" --latest || status=$?
    if [[ -n $(git status --porcelain) ]]; then
        body=$(imagebuild diff --changed-since HEAD --markdown) || status=$?
        publish "bump/${names// /+}" "Bump ${names// / and }" "${body:0:30000}"
    fi
    return "$status"
}

[[ -n ${BUMP_TOKEN:-} ]] || fail "set BUMP_TOKEN to a token that may push branches and open pull requests"
[[ -z $(git status --porcelain) ]] || fail "the checkout has changes, which would be proposed too"
start=$(git rev-parse HEAD)
git checkout --quiet --detach

status=0
plan=$(imagebuild bump "$recipe" --latest --dry-run --json) || status=$?
groups=$(jq --raw-output '.groups[]? | sort | join(" ")' <<<"$plan")
while read -ra group <&3; do
    ((${#group[@]})) || continue
    set +e # In a subshell that is followed by ||, bash would go on after an error.
    (
        set -e
        propose "${group[@]}"
    )
    ended=$?
    set -e
    ((ended == 0)) || status=$ended
    git reset --quiet --hard "$start"
    git clean --quiet --force -d
done 3<<<"$groups"
exit "$status"
