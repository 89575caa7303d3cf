ifeq ($(HAVE_GTEST),yes)
tests: $(BUILD)/tests/stress-test

STRESS = $(call objects,$(wildcard tests/stress/*.cpp))

# The loops over data are in tests/ranks/support; optimising the rest would only slow the build.
$(STRESS): private ALL_CXXFLAGS += -O0

$(BUILD)/tests/stress-test: $(STRESS) $(RANKS_SUPPORT) | $(BUILD)/lib/libferry.so
	$(call say,LINK) $(LINK) -o $@ $^ $(LINK_FERRY) -lgtest -ldl
endif
