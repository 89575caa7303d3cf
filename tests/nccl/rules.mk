# A test-only NCCL, in a folder of its own so that a run can do without it.
ifeq ($(HAVE_CUDA),yes)
tests standin: $(BUILD)/tests/nccl/libnccl.so.2

$(BUILD)/tests/nccl/libnccl.so.2: $(call objects,$(wildcard tests/nccl/*.cpp)) $(BUILD)/tests/standin/libcuda.so.1
	$(call say,LINK) $(LINK) -shared -Wl,-soname,$(@F) -o $@ $^ -lrt
endif
