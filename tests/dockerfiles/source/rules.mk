all: $(BUILDDIR)/lib@LIBRARY@.so

$(BUILDDIR)/lib@LIBRARY@.so:
	mkdir -p $(BUILDDIR)
	{ cat configured 2>/dev/null; $(SOURCE)/record make $(NCCL_HOME) $(RCCL_HOME) $(MPI_HOME); } >$@.1.0
	ln -sf lib@LIBRARY@.so.1.0 $@.1 && ln -sf lib@LIBRARY@.so.1 $@
	for name in @PROGRAMS@; do printf '#!/bin/sh\necho %s of @NAME@\n' $$name >$(BUILDDIR)/$$name; chmod +x $(BUILDDIR)/$$name; done

install install-strip: all
	mkdir -p $(DESTDIR)$(PREFIX)/bin $(DESTDIR)$(PREFIX)/lib $(DESTDIR)$(or $(ETC),$(PREFIX)/etc)
	cp -P --remove-destination $(BUILDDIR)/lib@LIBRARY@.so* $(DESTDIR)$(PREFIX)/lib
	cd $(BUILDDIR) && cp @PROGRAMS@ $(DESTDIR)$(PREFIX)/bin
	$(SOURCE)/record make $@ >$(DESTDIR)$(or $(ETC),$(PREFIX)/etc)/@NAME@.conf

check docs: all
	$(SOURCE)/record make $@ >>$(BUILDDIR)/lib@LIBRARY@.so.1.0

clean:
	rm -f $(BUILDDIR)/lib@LIBRARY@.so*
