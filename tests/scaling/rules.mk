# How costs grow with the number of messages, views, communicators, buffers and clients.
tests: $(BUILD)/tests/scaling-bench

$(BUILD)/tests/scaling-bench: $(call objects,$(wildcard tests/scaling/*.cpp)) | $(BUILD)/lib/libferry.so
	$(call say,LINK) $(LINK) -o $@ $^ $(LINK_FERRY) $(MPI_LIBS)
