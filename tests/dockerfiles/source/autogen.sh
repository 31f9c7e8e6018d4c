#!/bin/sh
echo "$0 $*" >>greeting
