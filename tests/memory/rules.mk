ifeq ($(HAVE_GTEST),yes)
tests: $(BUILD)/tests/memory-test
ifeq ($(HAVE_CUDA),yes)
tests: $(BUILD)/tests/gpu-test $(BUILD)/tests/kernel-bench $(BUILD)/tests/driver-calls-test
endif
endif

MEMORY_OBJECTS = $(call layer,base memory)

$(BUILD)/tests/memory-test: $(call objects,tests/memory/memory_test.cpp) $(MEMORY_OBJECTS)
	$(call say,LINK) $(LINK) -o $@ $^ -lgtest_main -lgtest -ldl

$(BUILD)/tests/gpu-test: $(call objects,tests/memory/gpu_test.cpp) $(MEMORY_OBJECTS)
	$(call say,LINK) $(LINK) -o $@ $^ -lgtest_main -lgtest -ldl

$(BUILD)/tests/kernel-bench: $(call objects,tests/memory/kernel_bench.cpp) $(MEMORY_OBJECTS)
	$(call say,LINK) $(LINK) -o $@ $^ -ldl

DRIVER_CALLS = $(call objects,tests/memory/driver_calls_test.cpp)
$(DRIVER_CALLS): private ALL_CXXFLAGS += -O0
$(BUILD)/tests/driver-calls-test: $(DRIVER_CALLS) $(call objects,tests/ranks/interface/fixture.cpp) \
    $(call objects,$(wildcard tests/ranks/support/*.cpp)) | $(BUILD)/lib/libferry.so
	$(call say,LINK) $(LINK) -o $@ $^ $(LINK_FERRY) -lgtest -ldl
