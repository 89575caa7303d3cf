ifeq ($(HAVE_CUDA),yes)
tests: $(BUILD)/tests/graph-solver-on-standin

$(BUILD)/tests/graph-solver-on-standin: examples/graph_solver.cu tests/streams/runtime/cuda_runtime.h \
    $(BUILD)/tests/standin/libcuda.so.1 | $(BUILD)/lib/libferry.so
	$(call say,CXX) $(LINK) -Itests/streams/runtime $(ALL_CPPFLAGS) -o $@ -x c++ $< -x none \
	  $(lastword $^) $(LINK_FERRY)
endif

ifeq ($(HAVE_CUDA)$(HAVE_GTEST),yesyes)
tests: $(BUILD)/tests/stream-test $(BUILD)/tests/stream-failures-test

ALONE += tests/streams/calls/ferrys_allocations.cpp
STREAM_CALLS = $(call objects,$(wildcard tests/streams/calls/*.cpp))
STREAM_FAILURES = $(call objects,$(wildcard tests/streams/failures/*.cpp))
$(STREAM_CALLS) $(STREAM_FAILURES): private ALL_CXXFLAGS += -O0

$(BUILD)/tests/stream-test: $(STREAM_CALLS) $(call objects,tests/ranks/interface/fixture.cpp)
$(BUILD)/tests/stream-failures-test: $(STREAM_FAILURES) $(call objects,$(RANKS_JOB_SOURCES))

# Linking needs some libcuda.so.1. The programs load whichever they find when they start.
$(BUILD)/tests/stream-test $(BUILD)/tests/stream-failures-test: $(RANKS_SUPPORT) \
    $(BUILD)/tests/standin/libcuda.so.1 | $(BUILD)/lib/libferry.so
	$(call say,LINK) $(LINK) -o $@ $(filter %.o,$^) $(filter-out %.o,$^) $(LINK_FERRY) $(MPI_LIBS) \
	  -lgtest -ldl
endif
