ifeq ($(HAVE_TOOLS)$(HAVE_GTEST),yesyes)
tests: $(BUILD)/tests/tools-test

# It only waits for other programs, and is slow to optimise.
$(call objects,tests/tools/tools_test.cpp): ALL_CXXFLAGS += -O0 -g1

$(BUILD)/tests/tools-test: $(call objects,tests/tools/tools_test.cpp tests/tools/launch.cpp) \
    | $(BUILD)/bin/ferry-bench $(BUILD)/bin/transpose $(BUILD)/tests/corrupt-all-to-all.so
	$(call say,LINK) $(LINK) -o $@ $^ -lgtest_main -lgtest

$(BUILD)/tests/corrupt-all-to-all.so: $(call objects,tests/tools/corrupt_all_to_all.cpp)
	$(call say,LINK) $(LINK) -shared -o $@ $^ -ldl
endif
