# The loops must vectorise whatever CXXFLAGS says; under a sanitizer they cannot. Nor may it
# bring back fused multiply-add.
ALONE += src/memory/loops.cpp
$(call objects,src/memory/loops.cpp): private ALL_CXXFLAGS += \
  $(if $(SANITIZE),-O1,-O3 -fno-trapping-math) -ffp-contract=off

ifeq ($(HAVE_CUDA),yes)
UNBUILT_SOURCES += $(wildcard src/memory/without_cuda*.cpp)

# Machine code runs on later cards of its own generation; the driver compiles the PTX for the rest.
CUDA_ARCHITECTURES ?= $(filter sm_75 sm_80 sm_90 sm_100 sm_120,$(shell $(NVCC) --list-gpu-code))
KERNEL_IMAGE = $(BUILD)/obj/src/memory/cuda/kernel.fatbin

# No fused multiply-add, as on the host, so that both give the same bits.
$(KERNEL_IMAGE): src/memory/cuda/kernel.cu $(BUILD)/config.mk
	$(call say,NVCC) $(NVCC) -std=c++20 -Iinclude -Isrc $(if $(WERROR),-Werror all-warnings) \
	  -Xptxas=-warn-spills,-warn-lmem-usage -fmad=false -ftz=false -prec-div=true -arch=compute_75 \
	  $(addprefix -code=,compute_75 $(CUDA_ARCHITECTURES)) -Xfatbin -compress-all $(NVCCFLAGS) \
	  -MMD -MP -MF $(@:.fatbin=.d) -fatbin $< -o $@

ALONE += src/memory/cuda/kernels.cpp
$(call objects,src/memory/cuda/kernels.cpp): $(KERNEL_IMAGE)
$(call objects,src/memory/cuda/kernels.cpp): private ALL_CXXFLAGS += -Wa,-I$(dir $(KERNEL_IMAGE))
else
UNBUILT_SOURCES += $(wildcard src/memory/cuda/*.cpp)
endif
