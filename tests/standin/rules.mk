ifeq ($(HAVE_CUDA),yes)
STANDIN = $(BUILD)/tests/standin
ALONE += tests/standin/nvml.cpp tests/standin/unsupported.cpp
STANDIN_OBJECTS = $(call objects,$(filter-out %/nvml.cpp,$(wildcard tests/standin/*.cpp)))

.PHONY: standin
tests standin: $(STANDIN)/libcuda.so.1 $(STANDIN)/libnvidia-ml.so.1

# Its threads outlive any dlclose.
$(STANDIN)/libcuda.so.1: $(STANDIN_OBJECTS)
	$(call say,LINK) $(LINK) -shared -Wl,-soname,$(@F),-Bsymbolic,-z,nodelete -o $@ $^ -ldl

$(STANDIN)/libnvidia-ml.so.1: $(call objects,tests/standin/nvml.cpp)
	$(call say,LINK) $(LINK) -shared -Wl,-soname,$(@F) -o $@ $^

# It loads whichever libcuda.so.1 is on the library path, so it can check a real driver too.
ifeq ($(HAVE_GTEST),yes)
tests: $(BUILD)/tests/standin-test

STANDIN_CHECKS = $(call objects,$(wildcard tests/standin/check/*.cpp))
$(STANDIN_CHECKS): private ALL_CXXFLAGS += -O0
$(BUILD)/tests/standin-test: $(STANDIN_CHECKS)
	$(call say,LINK) $(LINK) -o $@ $^ -lgtest -ldl
endif
endif
