# Plain MPI programs, to be run under libferry_mpi.so or linked with it.
PRELOAD_TESTS = $(addprefix $(BUILD)/tests/preload-,c c-linked beside-ferry datatypes patterns other-mpi) \
  $(BUILD)/tests/libmock-mpi-profiler.so
PRELOAD_C = $(call own_objects,$(wildcard tests/preload/c/*.c))
PRELOAD_EXPECT = $(call own_objects,tests/preload/c/expect.c)
PRELOAD_DATATYPES = $(call own_objects,$(wildcard tests/preload/*.cpp))
LINK_PRELOAD = -L$(BUILD)/lib -Wl,-rpath,'$$ORIGIN/../lib' -lferry_mpi

# Optimising them would only slow the build.
$(PRELOAD_C): private ALL_CFLAGS += -O0
$(PRELOAD_DATATYPES): private ALL_CXXFLAGS += -O0

$(BUILD)/tests/preload-c: $(PRELOAD_C)
	$(call say,LINK) $(LINK) -o $@ $^ $(MPI_LIBS)

$(BUILD)/tests/preload-c-linked: $(PRELOAD_C) | $(PRELOAD)
	$(call say,LINK) $(LINK) -o $@ $^ $(LINK_PRELOAD) $(MPI_LIBS)

$(BUILD)/tests/preload-beside-ferry: $(call own_objects,tests/preload/beside_ferry.c) \
    $(PRELOAD_EXPECT) | $(BUILD)/lib/libferry.so
	$(call say,LINK) $(LINK) -o $@ $^ $(LINK_FERRY) $(MPI_LIBS)

$(BUILD)/tests/preload-datatypes: $(PRELOAD_DATATYPES) $(PRELOAD_EXPECT) \
    $(call own_objects,tests/ranks/support/driver.cpp)
	$(call say,LINK) $(LINK) -o $@ $^ $(MPI_LIBS) -ldl

$(BUILD)/tests/preload-patterns: $(call own_objects,tests/preload/patterns.c)
	$(call say,LINK) $(LINK) -o $@ $^ $(MPI_LIBS)

$(call own_objects,tests/preload/mock_profiler.c tests/preload/other_mpi.c): private ALL_CFLAGS += -fPIC
$(BUILD)/tests/libmock-mpi-profiler.so: $(call own_objects,tests/preload/mock_profiler.c)
	$(call say,LINK) $(LINK) -shared -o $@ $^ $(MPI_LIBS) -ldl

$(BUILD)/tests/libother-mpi.so: $(call own_objects,tests/preload/other_mpi.c)
	$(call say,LINK) $(LINK) -shared -o $@ $^

$(BUILD)/tests/preload-other-mpi: tests/preload/other_mpi.c $(BUILD)/tests/libother-mpi.so
	$(call say,CC) $(CC) $(ALL_CFLAGS) -DPROGRAM -o $@ $< -L$(@D) -Wl,-rpath,'$$ORIGIN' -lother-mpi

ifeq ($(HAVE_MPI_FORTRAN),yes)
PRELOAD_FORTRAN = $(addprefix $(BUILD)/tests/preload-,mpif mpi mpi_f08)
PRELOAD_TESTS += $(PRELOAD_FORTRAN) $(PRELOAD_FORTRAN:=-linked)

# Without interfaces, one routine gets buffers of several types, and each would be a warning.
$(BUILD)/obj/tests/preload/bindings-%.o: tests/preload/bindings.F90 $(BUILD)/config.mk
	$(call say,FC) $(FC) $(MPI_FCFLAGS) $(FCFLAGS) -O0 -fallow-argument-mismatch -w -DBINDING_$* \
	  -c $< -o $@

$(PRELOAD_FORTRAN): $(BUILD)/tests/preload-%: $(BUILD)/obj/tests/preload/bindings-%.o
	$(call say,LINK) $(FC) $(SANITIZE_FLAGS) $(LDFLAGS) -o $@ $< $(MPI_FLIBS)

$(PRELOAD_FORTRAN:=-linked): $(BUILD)/tests/preload-%-linked: \
    $(BUILD)/obj/tests/preload/bindings-%.o | $(PRELOAD)
	$(call say,LINK) $(FC) $(SANITIZE_FLAGS) $(LDFLAGS) -o $@ $< -Wl,--as-needed $(LINK_PRELOAD) \
	  $(MPI_FLIBS)
endif

.PHONY: preload-tests
tests preload-tests: $(PRELOAD_TESTS) $(PRELOAD)
