# The library's inner parts, in one process.
ifeq ($(HAVE_GTEST),yes)
tests: $(BUILD)/tests/unit-test

UNIT_OBJECTS = $(call objects,$(wildcard tests/unit/*.cpp))
$(UNIT_OBJECTS): private ALL_CXXFLAGS += -O0

$(BUILD)/tests/unit-test: $(UNIT_OBJECTS) $(call layer,$(LIBRARY_LAYERS))
	$(call say,LINK) $(LINK) -o $@ $^ $(LIBRARY_LIBS) -lgtest -lgtest_main
endif
