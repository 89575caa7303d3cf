# Ways to start, the default store and preemption.
tests: $(BUILD)/tests/start-rank $(BUILD)/tests/sync-point-cost

$(BUILD)/tests/start-rank: $(call objects,tests/start/start_rank.c) | $(BUILD)/lib/libferry.so
	$(call say,LINK) $(LINK) -o $@ $^ $(LINK_FERRY)

$(BUILD)/tests/sync-point-cost: $(call objects,tests/start/sync_point_cost.c) | $(BUILD)/lib/libferry.so
	$(call say,LINK) $(LINK) -o $@ $^ $(LINK_FERRY)

ifeq ($(HAVE_GTEST),yes)
tests: $(BUILD)/tests/start-test

START_TEST_OBJECTS = $(call objects,$(wildcard tests/start/*.cpp))
$(START_TEST_OBJECTS): private ALL_CXXFLAGS += -O0

$(BUILD)/tests/start-test: $(START_TEST_OBJECTS) $(RANKS_SUPPORT) $(call layer,$(LIBRARY_LAYERS))
	$(call say,LINK) $(LINK) -o $@ $^ $(LIBRARY_LIBS) -lgtest -lgtest_main
endif
