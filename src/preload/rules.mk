# libferry_mpi.so is a front, which loads the core once MPI has started. The core holds a hidden copy
# of Ferry, so that it shares no lock, deadline or lifetime with a program that uses libferry.so too,
# and reaches Ferry by direct calls. Both use whichever MPI library the program has loaded.
PRELOAD = $(BUILD)/lib/libferry_mpi.so
PRELOAD_SONAME = libferry_mpi.so.$(soversion)
PRELOAD_FILE = libferry_mpi.so.$(PACKAGE_VERSION)
PRELOAD_CORE = libferry_mpi_core.so.$(PACKAGE_VERSION)

.PHONY: preload
all preload: $(PRELOAD)

$(BUILD)/obj/src/preload/front%: private ALL_CPPFLAGS += -DFERRY_PRELOAD_CORE='"$(PRELOAD_CORE)"'
$(BUILD)/obj/src/preload/front%: private ALL_CXXFLAGS += -fno-exceptions

# Through variables that are expanded late, as other folders' rules change what a layer holds.
.SECONDEXPANSION:
$(BUILD)/lib/$(PRELOAD_CORE): $$(call objects,$$(wildcard src/preload/*.cpp)) \
    $$(call layer,$$(LIBRARY_LAYERS)) src/preload/exports.map
	$(call say,LINK) $(LINK) -shared -Wl,--version-script=src/preload/exports.map -o $@ \
	  $(filter %.o,$^) $(UCX_LIBS) $(HWLOC_LIBS) -ldl $(LIBS)

$(PRELOAD): $$(call objects,$$(wildcard src/preload/front/*.cpp)) src/preload/front/exports.map \
    | $(BUILD)/lib/$(PRELOAD_CORE)
	$(call say,LINK) $(LINK) -shared -Wl,-soname,$(PRELOAD_SONAME) -Wl,--as-needed \
	  -Wl,--version-script=src/preload/front/exports.map -o $(@D)/$(PRELOAD_FILE) $(filter %.o,$^) -ldl
	@ln -sf $(PRELOAD_FILE) $(@D)/$(PRELOAD_SONAME) && ln -sf $(PRELOAD_SONAME) $@

$(BUILD)/lib/$(PRELOAD_FILE): $(PRELOAD) ;

$(call installs,755,$(BUILD)/lib/$(PRELOAD_CORE),$(libdir)/$(PRELOAD_CORE))
$(call installs,755,$(BUILD)/lib/$(PRELOAD_FILE),$(libdir)/$(PRELOAD_FILE))
$(call installs_link,$(PRELOAD_FILE),$(libdir)/$(PRELOAD_SONAME))
$(call installs_link,$(PRELOAD_SONAME),$(libdir)/libferry_mpi.so)
