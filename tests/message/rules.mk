# The message layer and health/, with a whole job in one process.
ifeq ($(HAVE_GTEST),yes)
tests: $(BUILD)/tests/message-test

MESSAGE_TEST_OBJECTS = $(call objects,$(wildcard tests/message/*.cpp))
$(MESSAGE_TEST_OBJECTS): private ALL_CXXFLAGS += -O0

$(BUILD)/tests/message-test: $(MESSAGE_TEST_OBJECTS) $(call objects,$(wildcard tests/ranks/support/*.cpp)) \
    $(call layer,$(LIBRARY_LAYERS))
	$(call say,LINK) $(LINK) -o $@ $^ $(LIBRARY_LIBS) -lgtest -lgtest_main
endif
