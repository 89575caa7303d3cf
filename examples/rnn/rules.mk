all: $(BUILD)/bin/rnn

$(BUILD)/bin/rnn: $(call objects,$(wildcard examples/rnn/*.c)) | $(BUILD)/lib/libferry.so
	$(call say,LINK) $(LINK) -o $@ $^ $(LINK_FERRY) -lm
