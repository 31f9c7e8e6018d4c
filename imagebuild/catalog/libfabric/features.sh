#!/usr/bin/env bash
# Fails unless the libfabric in $PREFIX has the providers and the ROCm support of its options.
set -euo pipefail

fail() {
    echo "error: $*" >&2
    exit 1
}

bash "$FILES/loads-from.sh" "$PREFIX/bin/fi_info" libfabric "$PREFIX"
providers=$("$PREFIX/bin/fi_info" --list | sed -n 's/^\([a-z0-9_]*\):$/\1/p' | xargs)
for wanted in $OPTION_PROVIDERS; do
    [[ " $providers " == *" $wanted "* ]] || fail "libfabric has no $wanted provider. It has: $providers"
done

# It links to the HSA runtime or, with --enable-rocr-dlopen, opens it. Either way it has its name.
library=$(ldd "$PREFIX/bin/fi_info" | sed -n 's/.*libfabric\.so[.0-9]* => \([^ ]*\).*/\1/p')
if [[ $OPTION_ROCM == true ]]; then
    grep -qF libhsa-runtime64.so "$library" || fail "$library was built without support for ROCm memory"
fi
echo "providers: $providers"
