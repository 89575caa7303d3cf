ifeq ($(HAVE_GTEST),yes)
tests: $(BUILD)/tests/memory-test
ifeq ($(HAVE_CUDA),yes)
tests: $(BUILD)/tests/gpu-test $(BUILD)/tests/kernel-bench $(BUILD)/tests/memory-job-test \
  $(BUILD)/tests/memory-job-test-without-cuda
endif
endif

MEMORY_OBJECTS = $(call layer,base memory gpu)

$(BUILD)/tests/memory-test: $(call objects,tests/memory/memory_test.cpp) $(MEMORY_OBJECTS)
	$(call say,LINK) $(LINK) -o $@ $^ -lgtest_main -lgtest -ldl

$(BUILD)/tests/gpu-test: $(call objects,tests/memory/gpu_test.cpp) $(MEMORY_OBJECTS)
	$(call say,LINK) $(LINK) -o $@ $^ -lgtest_main -lgtest -ldl

$(BUILD)/tests/kernel-bench: $(call objects,tests/memory/kernel_bench.cpp) $(MEMORY_OBJECTS)
	$(call say,LINK) $(LINK) -o $@ $^ -ldl

$(call objects,tests/memory/job_test.cpp): private ALL_CXXFLAGS += -O0
$(BUILD)/tests/memory-job-test: $(call objects,tests/memory/job_test.cpp) | $(BUILD)/lib/libferry.so
	$(call say,LINK) $(LINK) -o $@ $^ $(LINK_FERRY) -lgtest -ldl

# With src/gpu/ as a build without the Toolkit has it, since such a build has no stand-in.
$(BUILD)/tests/memory-job-test-without-cuda: \
    $(call own_objects,tests/memory/job_test.cpp $(wildcard src/gpu/without_cuda*.cpp)) \
    $(filter-out $(BUILD)/obj/src/gpu/cuda%,$(call layer,$(LIBRARY_LAYERS)))
	$(call say,LINK) $(LINK) -o $@ $^ $(LIBRARY_LIBS) -lgtest
