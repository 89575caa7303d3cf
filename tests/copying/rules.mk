# Times the way to copy that Ferry finds beside every way that it could be held to. It has the
# library inside it, so that it can change the way between batches.
tests: $(BUILD)/tests/copying-bench

$(BUILD)/tests/copying-bench: $(call objects,tests/copying/main.cpp) $(call layer,$(LIBRARY_LAYERS))
	$(call say,LINK) $(LINK) -o $@ $^ $(LIBRARY_LIBS) $(MPI_LIBS)
