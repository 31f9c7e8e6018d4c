#!/usr/bin/env bash
# Runs a command under buildx, which drops the output that is still on its way when a build fails.
#
# So a failure is only announced here. Once imagebuild has read that line, and with it all the earlier
# ones, it stops the build. The wait has an end because BuildKit clips a long log, and that line with it.
"$@" && exit
status=$?
printf '\nimagebuild: exit status: %d\n' "$status"
sleep 15
exit "$status"
