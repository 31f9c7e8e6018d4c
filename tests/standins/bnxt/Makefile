include config.mk

libbnxt_re-rdmav34.so: provider.c
	gcc $(CPPFLAGS) -shared -fPIC -Wl,-soname,$@ -o $@ $< $(LDFLAGS) -libverbs

install: libbnxt_re-rdmav34.so
	install -D -t $(DESTDIR)$(libdir) $<
	ln -s $< $(DESTDIR)$(libdir)/libbnxt_re.so
