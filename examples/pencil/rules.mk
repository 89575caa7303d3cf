ifeq ($(HAVE_FORTRAN),yes)
all: $(BUILD)/bin/pencil

$(BUILD)/bin/pencil: $(BUILD)/obj/examples/pencil/pencil.o | $(FORTRAN_LIBRARY)
	$(call say,LINK) $(LINK_FORTRAN) -o $@ $^ $(LINK_FERRY_FORTRAN)
endif
