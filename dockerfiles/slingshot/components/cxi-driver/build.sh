#!/usr/bin/env bash
cp -R include "$PREFIX"
