#!/usr/bin/env bash
set -eu
install configure.in configure
