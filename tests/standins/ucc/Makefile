include config.mk

all: ucc_info $(modules:%=libucc_%.so)

libucc_ec_rocm.so: ucc.c
	$(rocm)/bin/hipcc $(arch) -shared -fPIC -o $@ $<

libucc_%.so: ucc.c
	gcc -shared -fPIC -o $@ $<

ucc_info: ucc.c
	gcc -o $@ $<

install: all
	install -D -t $(prefix)/bin ucc_info
	install -D -t $(prefix)/lib/ucc libucc_*.so
