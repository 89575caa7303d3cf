ifeq ($(HAVE_GTEST),yes)
tests: $(BUILD)/tests/placement-test $(if $(filter yes,$(HAVE_TOOLS)),$(BUILD)/tests/info-test)

$(call objects,$(wildcard tests/placement/*.cpp)): private ALL_CXXFLAGS += -O0

$(BUILD)/tests/placement-test: $(call objects,tests/placement/placement_test.cpp) \
    | $(BUILD)/lib/libferry.so
	$(call say,LINK) $(LINK) -o $@ $^ $(LINK_FERRY) $(MPI_LIBS) -lgtest -ldl

$(BUILD)/tests/info-test: $(call objects,tests/placement/info_test.cpp) | $(BUILD)/bin/ferry-info
	$(call say,LINK) $(LINK) -o $@ $^ -lgtest_main -lgtest
endif
