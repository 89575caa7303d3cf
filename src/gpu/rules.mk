ifeq ($(HAVE_CUDA),yes)
UNBUILT_SOURCES += $(wildcard src/gpu/without_cuda*.cpp)

# Machine code runs on later cards of its own generation; the driver compiles the PTX for the rest.
CUDA_ARCHITECTURES ?= $(filter sm_75 sm_80 sm_90 sm_100 sm_120,$(shell $(NVCC) --list-gpu-code))
KERNEL_IMAGE = $(BUILD)/obj/src/gpu/cuda/kernel.fatbin

# No fused multiply-add, as on the host, so that both give the same bits.
$(KERNEL_IMAGE): src/gpu/cuda/kernel.cu $(BUILD)/config.mk
	$(call say,NVCC) $(NVCC) -std=c++20 -Iinclude -Isrc $(if $(WERROR),-Werror all-warnings) \
	  -Xptxas=-warn-spills,-warn-lmem-usage -fmad=false -ftz=false -prec-div=true -arch=compute_75 \
	  $(addprefix -code=,compute_75 $(CUDA_ARCHITECTURES)) -Xfatbin -compress-all $(NVCCFLAGS) \
	  -MMD -MP -MF $(@:.fatbin=.d) -fatbin $< -o $@

ALONE += src/gpu/cuda/kernels.cpp
$(call objects,src/gpu/cuda/kernels.cpp): $(KERNEL_IMAGE)
$(call objects,src/gpu/cuda/kernels.cpp): private ALL_CXXFLAGS += -Wa,-I$(dir $(KERNEL_IMAGE))
else
UNBUILT_SOURCES += $(wildcard src/gpu/cuda/*.cpp)
endif
