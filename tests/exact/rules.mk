tests: $(BUILD)/tests/exact-bench

$(BUILD)/tests/exact-bench: $(call own_objects,tests/exact/bench.cpp) | $(BUILD)/lib/libferry.so
	$(call say,LINK) $(LINK) -o $@ $^ $(LINK_FERRY)
