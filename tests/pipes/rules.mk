# Data pipes through the public interface, and the gradients of examples/rnn.
tests: $(BUILD)/tests/rnn-gradients

$(BUILD)/tests/rnn-gradients: $(call objects,tests/pipes/rnn_gradients.c examples/rnn/network.c) \
                              | $(BUILD)/lib/libferry.so
	$(call say,LINK) $(LINK) -o $@ $^ $(LINK_FERRY) -lm

ifeq ($(HAVE_GTEST),yes)
tests: $(BUILD)/tests/pipes-test

PIPES_TEST = $(call objects,$(wildcard tests/pipes/*.cpp))
$(PIPES_TEST): private ALL_CXXFLAGS += -O0

$(BUILD)/tests/pipes-test: $(PIPES_TEST) $(call objects,$(wildcard tests/ranks/support/*.cpp)) \
    $(call own_objects,tests/ranks/interface/allocations.cpp) | $(BUILD)/lib/libferry.so
	$(call say,LINK) $(LINK) -o $@ $^ $(LINK_FERRY) -lgtest -ldl
endif
