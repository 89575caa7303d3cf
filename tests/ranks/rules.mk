# Tests of the public interface, to be run under mpiexec.
ifeq ($(HAVE_GTEST),yes)
tests: $(BUILD)/tests/ranks-test $(BUILD)/tests/lifecycle-test

ALONE += tests/ranks/interface/allocations.cpp
RANKS_SUPPORT = $(call objects,$(wildcard tests/ranks/support/*.cpp))
RANKS_INTERFACE = $(call objects,$(wildcard tests/ranks/interface/*.cpp))
RANKS_LIFECYCLE = $(call objects,$(wildcard tests/ranks/lifecycle/*.cpp))

# The loops over data are in support/; optimising the cases would only slow the build.
$(RANKS_INTERFACE) $(RANKS_LIFECYCLE): private ALL_CXXFLAGS += -O0

$(BUILD)/tests/ranks-test: $(RANKS_INTERFACE) $(RANKS_SUPPORT) | $(BUILD)/lib/libferry.so
	$(call say,LINK) $(LINK) -o $@ $^ $(LINK_FERRY) -lgtest -ldl

$(BUILD)/tests/lifecycle-test: $(RANKS_LIFECYCLE) $(RANKS_SUPPORT) | $(BUILD)/lib/libferry.so
	$(call say,LINK) $(LINK) -o $@ $^ $(LINK_FERRY) $(MPI_LIBS) -lgtest -ldl
endif
