ifeq ($(HAVE_FORTRAN),yes)
heat_objects = $(patsubst %,$(BUILD)/obj/examples/heat/%.o,$(1))

all: $(BUILD)/bin/heat

$(call heat_objects,solver checkpoint): $(call heat_objects,domain)
$(call heat_objects,heat): $(call heat_objects,solver checkpoint)

$(BUILD)/bin/heat: $(call heat_objects,heat domain solver checkpoint) | $(FORTRAN_LIBRARY)
	$(call say,LINK) $(LINK_FORTRAN) -o $@ $^ $(LINK_FERRY_FORTRAN)
endif
