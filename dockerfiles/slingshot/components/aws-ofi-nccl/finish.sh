#!/usr/bin/env bash
for plugin in "$PREFIX"/lib/librccl-net*.so; do
    other=$ROCM_PATH/lib/${plugin##*/}
    [[ ! -e $other || $other -ef $plugin ]] || ln --symbolic --force "$plugin" "$other"
done
