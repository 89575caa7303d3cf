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
endif
