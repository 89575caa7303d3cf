ifeq ($(HAVE_FORTRAN),yes)
all: $(BUILD)/bin/poisson

$(BUILD)/bin/poisson: $(BUILD)/obj/examples/poisson/poisson.o | $(FORTRAN_LIBRARY)
	$(call say,LINK) $(LINK_FORTRAN) -o $@ $^ $(LINK_FERRY_FORTRAN)
endif
