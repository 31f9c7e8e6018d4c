#!/usr/bin/env bash
bash "$FILES/adopt-providers.sh"
