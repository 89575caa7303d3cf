all: $(BUILD)/bin/transpose $(BUILD)/bin/sparse-exchange

$(BUILD)/bin/transpose: $(call objects,examples/transpose.c)
$(BUILD)/bin/sparse-exchange: $(call objects,examples/sparse_exchange.c)
$(BUILD)/bin/transpose $(BUILD)/bin/sparse-exchange: | $(BUILD)/lib/libferry.so
	$(call say,LINK) $(LINK) -o $@ $^ $(LINK_FERRY)

ifeq ($(HAVE_CUDA),yes)
tests: $(BUILD)/bin/device-ring $(BUILD)/bin/graph-solver

# nvcc's objects call the runtime to register their kernels, even if they have none.
CUDA_LIBRARY_FOLDERS = $(wildcard $(addprefix $(dir $(realpath $(NVCC)))../,lib64 lib targets/*/lib))

$(BUILD)/obj/examples/%.o: examples/%.cu $(BUILD)/config.mk
	$(call say,NVCC) $(NVCC) -Iinclude $(if $(WERROR),-Werror all-warnings -Xcompiler -Wall) \
	  $(NVCCFLAGS) -MMD -MP -c $< -o $@

# Linking needs some libcuda.so.1. The program loads whichever it finds when it starts.
$(BUILD)/bin/device-ring: $(call objects,examples/device_ring.cu) $(BUILD)/tests/standin/libcuda.so.1
$(BUILD)/bin/graph-solver: $(call objects,examples/graph_solver.cu)
$(BUILD)/bin/device-ring $(BUILD)/bin/graph-solver: | $(BUILD)/lib/libferry.so
	$(call say,LINK) $(LINK) -o $@ $^ $(LINK_FERRY) $(addprefix -L,$(CUDA_LIBRARY_FOLDERS)) \
	  -lcudart_static -ldl -lrt
endif
