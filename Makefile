# make [all | tests | install | uninstall | clean] [BUILD=build] [WERROR=1] [SANITIZE=address,undefined]
BUILD ?= build

.DEFAULT_GOAL := all
.DELETE_ON_ERROR:
.PHONY: all library tests install uninstall clean distclean

ifeq ($(filter clean distclean configure,$(MAKECMDGOALS)),)
include $(BUILD)/config.mk
endif

$(BUILD)/config.mk: | configure
	./configure BUILD=$(BUILD)

configure: configure.ac
	autoconf --force
	@rm -rf autom4te.cache configure~

WARNINGS = -Wall -Wextra -Wpedantic -Wshadow -Wconversion $(if $(WERROR),-Werror)
SANITIZE_FLAGS = $(if $(SANITIZE),-fsanitize=$(SANITIZE) -fno-sanitize-recover=all -fno-omit-frame-pointer)
ALL_CPPFLAGS = -Iinclude -Isrc -I$(BUILD) $(UCX_CPPFLAGS) $(HWLOC_CPPFLAGS) $(MPI_CPPFLAGS) \
               $(CUDA_CPPFLAGS) $(CPPFLAGS)
# Fused multiply-add would make the host's bits differ from the GPU's.
ALL_CXXFLAGS = -std=c++20 -pthread -fPIC -fvisibility=hidden -ffp-contract=off $(WARNINGS) \
               $(CXXFLAGS) $(SANITIZE_FLAGS)
ALL_CFLAGS = -std=c99 $(WARNINGS) $(CFLAGS) $(SANITIZE_FLAGS)
LINK = $(CXX) $(ALL_CXXFLAGS) $(LDFLAGS)
# Finds the library from the build folder and from the prefix alike.
LINK_FERRY = -L$(BUILD)/lib -Wl,-rpath,'$$ORIGIN/../lib' -lferry

# Short lines, unless V=1.
say = @mkdir -p $(@D); $(if $(V),set -x;,printf '  %-5s %s\n' $(1) $(@:$(BUILD)/%=%);)

# $(call objects,SOURCES) and $(call layer,FOLDERS OF src)
objects = $(patsubst %,$(BUILD)/obj/%.o,$(basename $(1)))
layer = $(call objects,$(filter-out $(UNBUILT_SOURCES), \
          $(foreach folder,$(1),$(wildcard src/$(folder)/*.cpp src/$(folder)/*/*.cpp))))

$(BUILD)/obj/%.o: %.cpp $(BUILD)/config.mk
	$(call say,CXX) $(CXX) $(ALL_CPPFLAGS) $(ALL_CXXFLAGS) -MMD -MP -c $< -o $@

$(BUILD)/obj/%.o: %.c $(BUILD)/config.mk
	$(call say,CC) $(CC) $(ALL_CPPFLAGS) $(ALL_CFLAGS) -MMD -MP -c $< -o $@

# Each part adds to `all`, `tests`, PROGRAMS (installed) and UNBUILT_SOURCES.
include $(wildcard src/*/rules.mk tools/rules.mk examples/rules.mk tests/*/rules.mk)

SONAME = libferry.so.0
LIBRARY_FILE = libferry.so.$(PACKAGE_VERSION)
LIBRARY_LIBS = $(UCX_LIBS) $(HWLOC_LIBS) $(MPI_LIBS) -ldl $(LIBS)

all library: $(BUILD)/lib/libferry.so

$(BUILD)/lib/libferry.so: $(call layer,*) src/ferry.map
	$(call say,LINK) $(LINK) -shared -Wl,-soname,$(SONAME) -Wl,--version-script=src/ferry.map \
	  -o $(@D)/$(LIBRARY_FILE) $(filter %.o,$^) $(LIBRARY_LIBS)
	@ln -sf $(LIBRARY_FILE) $(@D)/$(SONAME) && ln -sf $(SONAME) $@

HEADERS = $(patsubst include/%,%,$(wildcard include/*.h include/ferry/*.h))
MAN_PAGES = $(foreach page,$(wildcard man/*.[1-9]),man$(subst .,,$(suffix $(page)))/$(notdir $(page)))

install: all
	install -D -m 755 $(BUILD)/lib/$(LIBRARY_FILE) "$(DESTDIR)$(libdir)/$(LIBRARY_FILE)"
	cp -P $(BUILD)/lib/$(SONAME) $(BUILD)/lib/libferry.so "$(DESTDIR)$(libdir)"
	for f in $(HEADERS); do install -D -m 644 include/$$f "$(DESTDIR)$(includedir)/$$f" || exit; done
	for f in $(MAN_PAGES); do install -D -m 644 man/$${f#*/} "$(DESTDIR)$(mandir)/$$f" || exit; done
	for f in $(PROGRAMS); do install -D -m 755 $(BUILD)/bin/$$f "$(DESTDIR)$(bindir)/$$f" || exit; done
	mkdir -p "$(DESTDIR)$(libdir)/pkgconfig"
	sed -e 's|@prefix@|$(prefix)|; s|@libdir@|$(libdir)|; s|@includedir@|$(includedir)|' \
	  -e 's|@version@|$(PACKAGE_VERSION)|' src/ferry.pc.in >"$(DESTDIR)$(libdir)/pkgconfig/ferry.pc"

uninstall:
	for f in $(LIBRARY_FILE) $(SONAME) libferry.so pkgconfig/ferry.pc; do rm -f "$(DESTDIR)$(libdir)/$$f"; done
	for f in $(HEADERS); do rm -f "$(DESTDIR)$(includedir)/$$f"; done
	for f in $(MAN_PAGES); do rm -f "$(DESTDIR)$(mandir)/$$f"; done
	for f in $(PROGRAMS); do rm -f "$(DESTDIR)$(bindir)/$$f"; done

clean:
	rm -rf $(addprefix $(BUILD)/,obj lib bin tests)

distclean:
	rm -rf $(BUILD) configure config.log config.status

-include $(shell find $(BUILD)/obj -name '*.d' 2>/dev/null)
