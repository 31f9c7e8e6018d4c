#!/usr/bin/env bash
# Runs a command under buildx, which drops the output that is still on its way when a build fails.
#
# So a failure is only announced here. Once imagebuild has read that line, and with it all the earlier
# ones, it stops the build. BuildKit clips a fast or long log, so the line is repeated, but not for ever.
"$@" && exit
status=$?
for _ in {1..15}; do
    printf '\n%s ended with status %d\n' "$IMAGEBUILD_RUN" "$status"
    sleep 1
done
exit "$status"
