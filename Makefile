# make [all | tests | check | install | uninstall | dist | distcheck | clean]
#      [BUILD=build] [WERROR=1] [UNITY=1] [SANITIZE=address,undefined]
BUILD ?= build

.DEFAULT_GOAL := all
.DELETE_ON_ERROR:
.PHONY: all always library tests check install uninstall dist distcheck clean distclean

ifneq ($(filter-out clean distclean configure dist,$(or $(MAKECMDGOALS),all)),)
include $(BUILD)/config.mk
endif

$(BUILD)/config.mk: configure.ac src/config.mk.in src/config.h.in | configure
	./configure $(CONFIGURE_ARGUMENTS) BUILD=$(BUILD)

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
objects = $(if $(UNITY),$(call joined_objects,$(1)),$(call own_objects,$(1)))
layer = $(call objects,$(filter-out $(UNBUILT_SOURCES), \
          $(foreach folder,$(1),$(wildcard src/$(folder)/*.cpp src/$(folder)/*/*.cpp))))
own_objects = $(patsubst %,$(BUILD)/obj/%.o,$(basename $(1)))

# Or else `make install` after the scripts would compile everything again, perhaps as root.
ifeq ($(origin UNITY),undefined)
UNITY := $(if $(wildcard $(BUILD)/obj/src/*.unit.o),1)
endif

# UNITY=1 parses a folder's headers once: where SOURCES hold all of its .cpp files, they become one
# translation unit. A file that needs flags of its own stays out by adding itself to ALONE.
unit_sources = $(filter-out $(ALONE) $(UNBUILT_SOURCES),$(sort $(wildcard $(1)/*.cpp)))
joins = $(and $(word 2,$(call unit_sources,$(1))),$(if $(filter-out $(2),$(call unit_sources,$(1))),,$(1)))
whole_folders = $(foreach folder,$(patsubst %/,%,$(sort $(dir $(1)))),$(call joins,$(folder),$(1)))
joined_objects = $(patsubst %,$(BUILD)/obj/%.unit.o,$(call whole_folders,$(1))) $(call own_objects, \
  $(filter-out $(foreach folder,$(call whole_folders,$(1)),$(call unit_sources,$(folder))),$(1)))

# Pasted, not included, because some warnings are given for a unit's main file only.
.PRECIOUS: $(BUILD)/obj/%.unit.cpp
$(BUILD)/obj/%.unit.cpp: always
	@mkdir -p $(@D); awk 'FNR == 1 { print "#line 1 \"" FILENAME "\"" } 1' $(call unit_sources,$*) >$@.$$$$ && \
	  if cmp -s $@.$$$$ $@; then rm $@.$$$$; else mv $@.$$$$ $@; fi

$(BUILD)/obj/%.unit.o: $(BUILD)/obj/%.unit.cpp $(BUILD)/config.mk
	$(call say,CXX) $(CXX) -iquote $* $(ALL_CPPFLAGS) $(ALL_CXXFLAGS) -MMD -MP -c $< -o $@

$(BUILD)/obj/%.o: %.cpp $(BUILD)/config.mk
	$(call say,CXX) $(CXX) $(ALL_CPPFLAGS) $(ALL_CXXFLAGS) -MMD -MP -c $< -o $@

$(BUILD)/obj/%.o: %.c $(BUILD)/config.mk
	$(call say,CC) $(CC) $(ALL_CPPFLAGS) $(ALL_CFLAGS) -MMD -MP -c $< -o $@

soversion = 0
SONAME = libferry.so.$(soversion)
LIBRARY_FILE = libferry.so.$(PACKAGE_VERSION)
LIBRARY_LIBS = $(UCX_LIBS) $(HWLOC_LIBS) $(MPI_LIBS) -ldl $(LIBS)

# The other two are libraries of their own, on top of the C interface.
LIBRARY_LAYERS = $(filter-out fortran preload,$(patsubst src/%/,%,$(wildcard src/*/)))

# Each part adds to `all`, `tests`, ALONE, UNBUILT_SOURCES and what is installed.
include packaging/install.mk
include $(wildcard src/*/rules.mk tools/rules.mk examples/rules.mk examples/*/rules.mk tests/*/rules.mk)

all library: $(BUILD)/lib/libferry.so

$(BUILD)/lib/libferry.so: $(call layer,$(LIBRARY_LAYERS)) src/ferry.map
	$(call say,LINK) $(LINK) -shared -Wl,-soname,$(SONAME) -Wl,--version-script=src/ferry.map \
	  -o $(@D)/$(LIBRARY_FILE) $(filter %.o,$^) $(LIBRARY_LIBS)
	@ln -sf $(LIBRARY_FILE) $(@D)/$(SONAME) && ln -sf $(SONAME) $@

$(BUILD)/lib/$(LIBRARY_FILE): $(BUILD)/lib/libferry.so ;

include packaging/rules.mk

check:
	BUILD=$(BUILD) scripts/test

clean:
	rm -rf $(addprefix $(BUILD)/,obj lib bin tests)

distclean:
	rm -rf $(BUILD) configure config.log config.status

-include $(shell find $(BUILD)/obj -name '*.d' 2>/dev/null)
