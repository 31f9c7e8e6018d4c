#!/usr/bin/env bash
# Runs a command with the compilers behind ccache, and leaves in the folder $1 what it used.
#
# The command must not be able to tell, since builds record their compiler's path and their
# variables. So neither changes: each link to a compiler is replaced in place by a copy of
# cached-compiler.sh, and ccache travels in the folder, unpacked and not installed.
set -euo pipefail
shopt -s nullglob extglob

here=$1 && shift
work=/imagebuild/ccache.work # Not in /tmp, which a build may empty.
mkdir -p "$here/data" "$work/programs"

unpack_rpms() {
    local packages
    bash "${BASH_SOURCE%/*}/_rpm-install.sh" --download-to "$work/rpms" ccache &&
        mapfile -t packages < <(find "$work/rpms" -name '*.rpm') &&
        rm -rf "$here/tool" &&
        rpm --install --root "$here/tool" --nodeps --noscripts --nosignature "${packages[@]}"
}

unpack_debs() {
    local options=(-o "Dir::State::Lists=$work" -o Dir::Cache=/dev/null) packages
    mkdir -p "$work/partial" && apt-get "${options[@]}" update &&
        packages=$(apt-get "${options[@]}" install --simulate --reinstall --no-install-recommends ccache) &&
        (cd "$work" && sed -n 's/^Inst \([^ ]*\).*/\1/p' <<<"$packages" | xargs apt-get "${options[@]}" download) &&
        rm -rf "$here/tool" &&
        find "$work" -name '*.deb' -exec dpkg-deb --extract {} "$here/tool" ';'
}

# Chooses the ccache $1, with no settings but ours, if its version is 4.x.
choose() {
    local libraries=("$here"/tool/usr/@(lib64) "$here"/tool/usr/lib/*-linux-gnu)
    ccache=$1
    settings=("LD_LIBRARY_PATH=${LD_LIBRARY_PATH:-/nonexistent}${libraries[0]:+:${libraries[0]}}")
    settings+=("CCACHE_DIR=$here/data" CCACHE_CONFIGPATH=/dev/null CCACHE_MAXSIZE=20G CCACHE_NODIRECT=1)
    settings+=(CCACHE_NOINODECACHE=1) # Files are known by their bytes, and not by their times.
    [[ $(env "${settings[@]}" "$ccache" --version 2>/dev/null) == "ccache version 4."* ]]
}

unpacked=$here/tool/usr/bin/ccache
if ! choose "$(type -P ccache)" && ! choose "$unpacked"; then
    if command -v apt-get; then unpack_debs; else unpack_rpms; fi >"$work/log" 2>&1 || true
    if ! choose "$unpacked"; then
        echo "warning: this base has no package of ccache 4, so nothing is reused: $(tail -n 1 "$work/log")" >&2
        exec "$@"
    fi
fi

is_elf() {
    local magic
    IFS= read -r -n 4 magic <"$1" && [[ $magic == $'\x7fELF' ]]
}

# hipcc and amdclang start one of these. gcc finds its parts by the path that it was started under,
# which is why its link must lie beside it.
declare -A compilers
IFS=: read -ra folders <<<"$PATH:$ROCM_PATH/llvm/bin:$ROCM_PATH/lib/llvm/bin:${HIP_CLANG_PATH:-/nonexistent}"
for folder in "${folders[@]}"; do
    [[ $folder == /* && -d $folder ]] || continue
    folder=$(realpath "$folder")
    # Red Hat's and SUSE's gcc is the program itself. It moves aside, and becomes a link too.
    for program in "$folder"/@(c++|gcc|g++)?(-+([0-9])); do
        if [[ -f $program && ! -L $program ]] && is_elf "$program"; then
            mv "$program" "$folder/real-gcc.${program##*/}"
            ln -s "real-gcc.${program##*/}" "$program"
        fi
    done
    for link in "$folder"/@(cc|c++|gcc|g++|clang|clang++)?(-+([0-9])); do
        [[ -L $link && -x $link ]] || continue
        real=$(realpath "$link")
        if is_elf "$real" && [[ ${real##*/} == clang* || $real == "$folder"/?(*-)g@(cc|++)* ]]; then
            compilers[$link]=$real
        fi
    done
done

for link in "${!compilers[@]}"; do
    real=${compilers[$link]}
    printf '#!%s -p\n%s\n%s\n' "$BASH" "$(declare -p real work ccache settings)" \
        "$(<"${BASH_SOURCE%/*}/cached-compiler.sh")" >"$work/script"
    chmod 755 "$work/script"
    mv "$work/script" "$link"
done

# ccache's own commands to reset its counters and to evict write over 500 files, which the builder
# would then copy for every compile.
find "$here/data" -name stats -delete
touch "$work/started"
"$@"
(unset "${!CCACHE_@}" && env "${settings[@]}" "$ccache" --show-stats)
find "$work" -name 'commands.*' -delete # A compiler's arguments may hold a secret.
# A hit renews an entry's time.
find "$here/data" -type f ! -newer "$work/started" -delete
find "$here/data" -mindepth 1 '(' -name stats -o -type d -empty ')' -delete
