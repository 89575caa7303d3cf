ifeq ($(HAVE_FORTRAN),yes)
fortran_tests = $(patsubst %,$(BUILD)/obj/tests/fortran/%.o,$(1))
FORTRAN_SUITES = collectives communicators components kinds memory messages refusals sections \
                 starting training

$(call fortran_tests,$(FORTRAN_SUITES) failures on_device): $(call fortran_tests,checks)
$(call fortran_tests,main): $(call fortran_tests,$(FORTRAN_SUITES))
$(call fortran_tests,with_mpi): $(call fortran_tests,failures)

$(call fortran_tests,%): private ALL_FCFLAGS += -O0
$(call fortran_tests,sections components): private ALL_FCFLAGS += -O2
$(call fortran_tests,main): private ALL_FCFLAGS += -ffpe-trap=invalid,zero,overflow
$(call fortran_tests,with_mpi): private ALL_FCFLAGS += $(MPI_FCFLAGS)

tests: $(BUILD)/tests/fortran-test $(BUILD)/bin/heat $(BUILD)/bin/pencil $(BUILD)/bin/poisson

$(BUILD)/tests/fortran-test: $(call fortran_tests,main checks allocation_count $(FORTRAN_SUITES)) \
    $(call own_objects,tests/ranks/interface/allocations.cpp) | $(FORTRAN_LIBRARY)
	$(call say,LINK) $(LINK_FORTRAN) -o $@ $^ $(LINK_FERRY_FORTRAN)

ifeq ($(HAVE_MPI_FORTRAN),yes)
tests: $(BUILD)/tests/fortran-mpi-test

$(BUILD)/tests/fortran-mpi-test: $(call fortran_tests,with_mpi checks failures) | $(FORTRAN_LIBRARY)
	$(call say,LINK) $(LINK_FORTRAN) -o $@ $^ $(LINK_FERRY_FORTRAN) $(MPI_FLIBS)
endif

ifeq ($(HAVE_CUDA),yes)
tests: $(BUILD)/tests/fortran-device-test

$(BUILD)/tests/fortran-device-test: $(call fortran_tests,on_device checks) \
    $(BUILD)/tests/standin/libcuda.so.1 | $(FORTRAN_LIBRARY)
	$(call say,LINK) $(LINK_FORTRAN) -o $@ $^ $(LINK_FERRY_FORTRAN)
endif
endif
