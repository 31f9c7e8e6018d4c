SOURCE=$(CURDIR)
PREFIX=@PREFIX@
BUILDDIR=build
include rules.mk
