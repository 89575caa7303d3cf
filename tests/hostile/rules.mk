ifeq ($(HAVE_GTEST),yes)
tests: $(BUILD)/tests/hostile-test

HOSTILE = $(call objects,$(wildcard tests/hostile/*.cpp))

$(HOSTILE): private ALL_CXXFLAGS += -O0

$(BUILD)/tests/hostile-test: $(HOSTILE) $(call objects,$(wildcard tests/ranks/support/*.cpp)) \
                             | $(BUILD)/lib/libferry.so
	$(call say,LINK) $(LINK) -o $@ $^ $(LINK_FERRY) $(MPI_LIBS) -lgtest -ldl
endif
