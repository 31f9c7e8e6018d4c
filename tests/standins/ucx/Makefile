include config.mk

all: libucp.so.0 ucx_info $(modules:%=libuct_%.so)

libucp.so.0: ucp.c
	gcc -shared -fPIC -Wl,-soname,$@ -o $@ $<

libuct_%.so: ucp.c
	gcc -shared -fPIC -o $@ $< -Wl,--no-as-needed -libverbs

ucx_info: ucp.c libucp.so.0
	gcc -DPROGRAM -o $@ $^ -Wl,-rpath,$(prefix)/lib

install: all
	install -D -t $(prefix)/bin ucx_info
	install -D -t $(prefix)/lib libucp.so.0
	ln -s libucp.so.0 $(prefix)/lib/libucp.so
	install -D -t $(prefix)/lib/ucx libuct_*.so
