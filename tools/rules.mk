ifeq ($(HAVE_TOOLS),yes)
all: $(BUILD)/bin/ferry-bench
$(call installs_program,ferry-bench)

# Nothing in these is timed, and their header-only libraries are slow to optimise.
BENCH_UNTIMED = tools/bench/options.cpp tools/bench/nccl_tests.cpp tools/bench/report_json.cpp
ALONE += $(BENCH_UNTIMED)
$(call objects,$(BENCH_UNTIMED)): ALL_CXXFLAGS += -O0 -g1

$(BUILD)/bin/ferry-bench: $(call objects,$(wildcard tools/bench/*.cpp) tools/device.cpp) \
    $(call own_objects,src/gpu/nccl_library.cpp) | $(BUILD)/lib/libferry.so
	$(call say,LINK) $(LINK) -o $@ $^ $(LINK_FERRY) $(MPI_LIBS) -ldl
endif

include tools/info/rules.mk
