include config.mk

lib$(name)-net.so: plugin.c
	gcc $(CFLAGS) -shared -fPIC -o $@ $< -Wl,--no-as-needed $(LIBS)

install: lib$(name)-net.so
	install -D -t $(libdir) $<
	install $< $(libdir)/lib$(name)-net-ofi.so
