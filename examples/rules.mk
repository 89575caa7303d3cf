all: $(BUILD)/bin/transpose

$(BUILD)/bin/transpose: $(call objects,examples/transpose.c) | $(BUILD)/lib/libferry.so
	$(call say,LINK) $(LINK) -o $@ $^ $(LINK_FERRY)
