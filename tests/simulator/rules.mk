# Runs the algorithms' plans for thousands of ranks in one process.
ifeq ($(HAVE_GTEST),yes)
tests: $(BUILD)/tests/simulator-test

$(BUILD)/tests/simulator-test: $(call objects,$(wildcard tests/simulator/*.cpp)) $(call layer,base collective)
	$(call say,LINK) $(LINK) -o $@ $^ -lgtest -lgtest_main
endif
