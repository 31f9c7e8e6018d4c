#!/usr/bin/env bash
# Runs a command so that each configure script in it keeps its answers in the compiler cache, $1.
# $2 is a hash of the step's inputs. It runs inside with-ccache.sh, which describes the toolchain.
set -euo pipefail

here=$1 inputs=$2 && shift 2
export IMAGEBUILD_ANSWERS=$here/autoconf IMAGEBUILD_SITE=${CONFIG_SITE:-}
IMAGEBUILD_EARLIER=$(mktemp -d)
export IMAGEBUILD_EARLIER CONFIG_SITE=$IMAGEBUILD_EARLIER/config.site

# Only the answers that this build asks for are copied back.
[[ ! -d $IMAGEBUILD_ANSWERS ]] || mv "$IMAGEBUILD_ANSWERS" "$IMAGEBUILD_EARLIER/answers"
mkdir "$IMAGEBUILD_ANSWERS"
{ echo "$inputs" && cat "$here/toolchain" && dpkg-query --show; } >"$IMAGEBUILD_EARLIER/system"

# A configure script reads this after its arguments and before its cache.
cat >"$CONFIG_SITE" <<'SITE'
imagebuild_prefix=$prefix
test "$prefix" != NONE || imagebuild_prefix=$ac_default_prefix
for imagebuild_site in ${IMAGEBUILD_SITE:-$imagebuild_prefix/share/config.site $imagebuild_prefix/etc/config.site}; do
    test ! -r "$imagebuild_site" || . "$imagebuild_site"
done

# A cache file that the build chose stays. A script in a subfolder does not share its parent's.
case $cache_file in /dev/null | "$IMAGEBUILD_ANSWERS"/*)
    imagebuild_hash=$({
        cat "$IMAGEBUILD_EARLIER/system" "$as_myself"
        printf '%s\n' "$ac_pwd" "$ac_configure_args"
        for name in $ac_precious_vars; do eval "printf '%s\n' \"$name\${$name+=}\$$name\""; done
    } | sha256sum | cut -c 1-64)
    cache_file=$IMAGEBUILD_ANSWERS/$imagebuild_hash
    # Only the checks of Autoconf, Automake and Libtool are sure to work when their answer is cached.
    # Open MPI's own checks for C11 then leave four macros in opal_config.h empty.
    test ! -f "$IMAGEBUILD_EARLIER/answers/$imagebuild_hash" ||
        sed -En '/^(test "?[$][{])?(ac|am|lt)_cv_/p' "$IMAGEBUILD_EARLIER/answers/$imagebuild_hash" >"$cache_file"
esac
SITE

exec "$@"
