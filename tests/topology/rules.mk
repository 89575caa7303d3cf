ifeq ($(HAVE_GTEST),yes)
tests: $(BUILD)/tests/topology-test

TOPOLOGY_TEST_OBJECT = $(call objects,tests/topology/topology_test.cpp)
$(TOPOLOGY_TEST_OBJECT): private ALL_CXXFLAGS += -O0

$(BUILD)/tests/topology-test: $(TOPOLOGY_TEST_OBJECT) $(call layer,base topology)
	$(call say,LINK) $(LINK) -o $@ $^ -lgtest_main -lgtest $(HWLOC_LIBS)
endif
