# The stores, in one process and its forks. tests/rigs/fuzz-stores builds fuzz/.
ifeq ($(HAVE_GTEST),yes)
tests: $(BUILD)/tests/store-test

STORE_TEST_OBJECTS = $(call objects,$(wildcard tests/store/*.cpp))
$(STORE_TEST_OBJECTS): private ALL_CXXFLAGS += -O0

$(BUILD)/tests/store-test: $(STORE_TEST_OBJECTS) $(call layer,$(LIBRARY_LAYERS))
	$(call say,LINK) $(LINK) -o $@ $^ $(LIBRARY_LIBS) -lgtest -lgtest_main
endif
