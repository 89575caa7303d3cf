ifeq ($(HAVE_TOOLS),yes)
all: $(BUILD)/bin/ferry-info
$(call installs_program,ferry-info)

INFO_OBJECTS = $(call objects,$(wildcard tools/info/*.cpp))
# Nothing here is timed, and the header-only libraries are slow to optimise.
$(INFO_OBJECTS): private ALL_CXXFLAGS += -O0 -g1

$(BUILD)/bin/ferry-info: $(INFO_OBJECTS) $(call objects,tools/device.cpp) $(call layer,base topology) \
    | $(BUILD)/lib/libferry.so
	$(call say,LINK) $(LINK) -o $@ $^ $(LINK_FERRY) $(HWLOC_LIBS) $(MPI_LIBS) -ldl
endif
