# libferry_mpi.so holds a hidden copy of Ferry, so that it shares no lock, deadline or lifetime with
# a program that uses libferry.so too, and reaches Ferry by direct calls.
PRELOAD = $(BUILD)/lib/libferry_mpi.so
PRELOAD_SONAME = libferry_mpi.so.$(soversion)
PRELOAD_FILE = libferry_mpi.so.$(PACKAGE_VERSION)

.PHONY: preload
all preload: $(PRELOAD)

# Through a variable that is expanded late, as other folders' rules change what a layer holds.
.SECONDEXPANSION:
$(PRELOAD): $$(call layer,preload $$(LIBRARY_LAYERS)) src/preload/exports.map
	$(call say,LINK) $(LINK) -shared -Wl,-soname,$(PRELOAD_SONAME) \
	  -Wl,--version-script=src/preload/exports.map -o $(@D)/$(PRELOAD_FILE) $(filter %.o,$^) \
	  $(LIBRARY_LIBS)
	@ln -sf $(PRELOAD_FILE) $(@D)/$(PRELOAD_SONAME) && ln -sf $(PRELOAD_SONAME) $@

$(BUILD)/lib/$(PRELOAD_FILE): $(PRELOAD) ;

$(call installs,755,$(BUILD)/lib/$(PRELOAD_FILE),$(libdir)/$(PRELOAD_FILE))
$(call installs_link,$(PRELOAD_FILE),$(libdir)/$(PRELOAD_SONAME))
$(call installs_link,$(PRELOAD_SONAME),$(libdir)/libferry_mpi.so)
