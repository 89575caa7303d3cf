# Runs the algorithms' plans for thousands of ranks in one process.
ifeq ($(HAVE_GTEST),yes)
tests: $(BUILD)/tests/simulator-test

# The loops are in the simulator; optimising the cases would only slow the build.
ALONE += $(filter-out %_test.cpp,$(wildcard tests/simulator/*.cpp))
$(call objects,$(wildcard tests/simulator/*_test.cpp)): private ALL_CXXFLAGS += -O0

$(BUILD)/tests/simulator-test: $(call objects,$(wildcard tests/simulator/*.cpp)) $(call layer,base topology collective)
	$(call say,LINK) $(LINK) -o $@ $^ $(HWLOC_LIBS) -lgtest -lgtest_main
endif
