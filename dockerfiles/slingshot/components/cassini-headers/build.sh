#!/usr/bin/env bash
cp -R include share "$PREFIX"
