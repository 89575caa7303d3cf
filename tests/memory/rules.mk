ifeq ($(HAVE_GTEST),yes)
tests: $(BUILD)/tests/memory-test
ifeq ($(HAVE_CUDA),yes)
tests: $(BUILD)/tests/gpu-test $(BUILD)/tests/kernel-bench
endif
endif

MEMORY_OBJECTS = $(call layer,base memory)

$(BUILD)/tests/memory-test: $(call objects,tests/memory/memory_test.cpp) $(MEMORY_OBJECTS)
	$(call say,LINK) $(LINK) -o $@ $^ -lgtest_main -lgtest -ldl

$(BUILD)/tests/gpu-test: $(call objects,tests/memory/gpu_test.cpp) $(MEMORY_OBJECTS)
	$(call say,LINK) $(LINK) -o $@ $^ -lgtest_main -lgtest -ldl

$(BUILD)/tests/kernel-bench: $(call objects,tests/memory/kernel_bench.cpp) $(MEMORY_OBJECTS)
	$(call say,LINK) $(LINK) -o $@ $^ -ldl
