#!/bin/sh
install configure.in configure
