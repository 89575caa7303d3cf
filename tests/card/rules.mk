# What scripts/gpu-check times and probes on a real card.
ifeq ($(HAVE_CUDA)$(HAVE_GTEST),yesyes)
ALONE += $(wildcard tests/card/*.cpp)
CARD_PROGRAMS = $(addprefix $(BUILD)/tests/,transfer-bench stream-memory-probe)
tests: $(CARD_PROGRAMS)

$(BUILD)/tests/transfer-bench: $(call objects,tests/card/transfer_bench.cpp) \
    $(call objects,$(wildcard tests/ranks/support/*.cpp))
$(BUILD)/tests/stream-memory-probe: $(call objects,tests/card/stream_memory_probe.cpp)

# Linking needs some libcuda.so.1. A program loads whichever it finds when it starts.
$(CARD_PROGRAMS): $(BUILD)/tests/standin/libcuda.so.1 | $(BUILD)/lib/libferry.so
	$(call say,LINK) $(LINK) -o $@ $(filter %.o,$^) $(filter-out %.o,$^) -Wl,--as-needed \
	  $(LINK_FERRY) $(UCX_LIBS) $(MPI_LIBS) -lgtest -ldl
endif
