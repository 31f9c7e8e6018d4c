include config.mk

all: libmpi.so.40 $(if $(ucx),mca_pml_ucx.so)

libmpi.so.40: mpi.c
	gcc -shared -fPIC -Wl,-soname,$@ -o $@ $<

mca_pml_ucx.so:
	gcc -shared -o $@ -x c /dev/null -Wl,--no-as-needed -L$(ucx)/lib -lucp

install: all
	install -D -t $(prefix)/bin mpirun mpicc
	install -D -t $(prefix)/include mpi.h
	install -D -t $(prefix)/lib libmpi.so.40
	ln -s libmpi.so.40 $(prefix)/lib/libmpi.so
	$(if $(ucx),install -D -t $(prefix)/lib/openmpi mca_pml_ucx.so)
