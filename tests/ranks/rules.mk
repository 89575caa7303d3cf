# Tests of the public interface, to be run under mpiexec.
ifeq ($(HAVE_GTEST),yes)
tests: $(BUILD)/tests/ranks-test $(BUILD)/tests/lifecycle-test $(BUILD)/tests/hosts-test

ALONE += tests/ranks/interface/allocations.cpp
RANKS_JOB_SOURCES = tests/ranks/lifecycle/job.cpp tests/ranks/lifecycle/declaration.cpp
ALONE += $(RANKS_JOB_SOURCES) tests/ranks/lifecycle/mpi_calls.cpp
RANKS_SUPPORT = $(call objects,$(wildcard tests/ranks/support/*.cpp))
RANKS_INTERFACE = $(call objects,$(wildcard tests/ranks/interface/*.cpp))
RANKS_LIFECYCLE = $(call objects,$(wildcard tests/ranks/lifecycle/*.cpp))
RANKS_HOSTS = $(call objects,$(wildcard tests/ranks/hosts/*.cpp) $(RANKS_JOB_SOURCES))

# The loops over data are in support/; optimising the cases would only slow the build.
$(RANKS_INTERFACE) $(RANKS_LIFECYCLE) $(RANKS_HOSTS): private ALL_CXXFLAGS += -O0
$(RANKS_SUPPORT): private ALL_CXXFLAGS += $(if $(SANITIZE),-O1)

$(BUILD)/tests/ranks-test: $(RANKS_INTERFACE) $(RANKS_SUPPORT) | $(BUILD)/lib/libferry.so
	$(call say,LINK) $(LINK) -o $@ $^ $(LINK_FERRY) -lgtest -ldl

$(BUILD)/tests/lifecycle-test: $(RANKS_LIFECYCLE) $(RANKS_SUPPORT) | $(BUILD)/lib/libferry.so
	$(call say,LINK) $(LINK) -o $@ $^ $(LINK_FERRY) $(MPI_LIBS) -lgtest -ldl

$(BUILD)/tests/hosts-test: $(RANKS_HOSTS) $(RANKS_SUPPORT) | $(BUILD)/lib/libferry.so
	$(call say,LINK) $(LINK) -o $@ $^ $(LINK_FERRY) $(MPI_LIBS) -lgtest -ldl

ifneq ($(wildcard $(lastword $(CUDA_CPPFLAGS))/nvtx3),)
$(BUILD)/tests/lifecycle-test: | $(BUILD)/tests/libmock-profiler.so
$(BUILD)/tests/libmock-profiler.so: tests/ranks/mock_profiler.c
	$(call say,CC) $(CC) $(CUDA_CPPFLAGS) $(ALL_CFLAGS) -fPIC -shared -o $@ $<
endif
endif
