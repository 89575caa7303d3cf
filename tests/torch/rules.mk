# Only for scripts, which install PyTorch and pass its prefix as PYTORCH. pip builds ferry.torch itself;
# its object here gives clang-tidy the flags.
ALONE += tests/torch/standin_device.cpp
TORCH_OBJECTS = $(call own_objects,python/csrc/module.cpp tests/torch/standin_device.cpp)
$(TORCH_OBJECTS): private ALL_CPPFLAGS += \
  $(addprefix -isystem ,$(PYTORCH)/include $(lastword $(sort $(wildcard $(PYTORCH)/include/python3.*))))
$(TORCH_OBJECTS): private ALL_CXXFLAGS += -O0 -g0

$(BUILD)/tests/libtorch-standin.so: $(lastword $(TORCH_OBJECTS)) $(BUILD)/tests/standin/libcuda.so.1
	$(call say,LINK) $(LINK) -shared -o $@ $^ $(PYTORCH)/lib/libtorch_cpu.so $(PYTORCH)/lib/libc10.so
