ifeq ($(HAVE_TOOLS)$(HAVE_GTEST),yesyes)
tests: $(BUILD)/tests/tools-test

ALONE += tests/tools/corrupt_all_to_all.cpp tests/tools/slow_algorithm.cpp tests/tools/watch_buffers.cpp
TOOLS_TEST = $(call objects,$(wildcard tests/tools/*_test.cpp) tests/tools/launch.cpp)
TOOLS_PRELOADS = $(BUILD)/tests/corrupt-all-to-all.so $(BUILD)/tests/slow-algorithm.so \
  $(BUILD)/tests/watch-buffers.so

# It only waits for other programs, and is slow to optimise.
$(TOOLS_TEST): ALL_CXXFLAGS += -O0 -g1

$(BUILD)/tests/tools-test: $(TOOLS_TEST) | $(BUILD)/bin/ferry-bench $(BUILD)/bin/transpose $(TOOLS_PRELOADS)
	$(call say,LINK) $(LINK) -o $@ $^ -lgtest_main -lgtest

$(BUILD)/tests/corrupt-all-to-all.so: $(call objects,tests/tools/corrupt_all_to_all.cpp)
$(BUILD)/tests/slow-algorithm.so: $(call objects,tests/tools/slow_algorithm.cpp)
$(BUILD)/tests/watch-buffers.so: $(call objects,tests/tools/watch_buffers.cpp)
$(TOOLS_PRELOADS):
	$(call say,LINK) $(LINK) -shared -o $@ $^ -ldl
endif
