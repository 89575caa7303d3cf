# Parameters, lists and the reducer, under mpiexec. The program takes ranks-test's flags.
ifeq ($(HAVE_GTEST),yes)
tests: $(BUILD)/tests/training-test $(BUILD)/tests/training-straggler

TRAINING_TESTS = $(call objects,$(wildcard tests/training/*.cpp))
TRAINING_SUPPORT = $(call objects,$(wildcard tests/ranks/support/*.cpp)) \
                   $(call objects,$(addprefix tests/ranks/interface/,fixture.cpp allocations.cpp))

$(TRAINING_TESTS): private ALL_CXXFLAGS += -O0

$(BUILD)/tests/training-test: $(TRAINING_TESTS) $(TRAINING_SUPPORT) | $(BUILD)/lib/libferry.so
	$(call say,LINK) $(LINK) -o $@ $^ $(LINK_FERRY) -lgtest -ldl

$(BUILD)/tests/training-straggler: $(call objects,tests/training/straggler.c) | $(BUILD)/lib/libferry.so
	$(call say,LINK) $(LINK) -o $@ $^ $(LINK_FERRY)
endif
