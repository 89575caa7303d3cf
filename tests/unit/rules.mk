# The library's inner parts, in one process.
ifeq ($(HAVE_GTEST),yes)
tests: $(BUILD)/tests/unit-test

UNIT_OBJECTS = $(call objects,$(wildcard tests/unit/*.cpp))
$(UNIT_OBJECTS): private ALL_CXXFLAGS += -O0

$(BUILD)/tests/unit-test: $(UNIT_OBJECTS) $(call layer,base) \
    $(call objects,src/api/arguments.cpp src/bootstrap/roster.cpp src/memory/streaming_copy.cpp \
      $(wildcard src/transport/shm/*.cpp))
	$(call say,LINK) $(LINK) -o $@ $^ -lgtest -lgtest_main
endif
