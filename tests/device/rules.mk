ifeq ($(HAVE_CUDA)$(HAVE_GTEST),yesyes)
tests: $(BUILD)/tests/device-test $(BUILD)/tests/libpretend-rdma.so

DEVICE_TESTS = $(call objects,$(wildcard tests/device/*.cpp))
$(DEVICE_TESTS): private ALL_CXXFLAGS += -O0

# Linking needs some libcuda.so.1. The program loads whichever it finds when it starts.
$(BUILD)/tests/device-test: $(DEVICE_TESTS) $(call objects,tests/ranks/interface/fixture.cpp) \
    $(call objects,$(wildcard tests/ranks/support/*.cpp)) $(BUILD)/tests/standin/libcuda.so.1 \
    | $(BUILD)/lib/libferry.so
	$(call say,LINK) $(LINK) -o $@ $^ $(LINK_FERRY) -lgtest -ldl

$(BUILD)/tests/libpretend-rdma.so: tests/device/pretend_rdma.c
	$(call say,CC) $(CC) $(ALL_CFLAGS) -shared -fPIC -o $@ $< -ldl
endif
