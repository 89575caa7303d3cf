ifeq ($(HAVE_GTEST),yes)
tests: $(BUILD)/tests/runner-sample $(BUILD)/tests/runner-plain

ALONE += tests/runner/sample.cpp tests/runner/plain.cpp
$(call own_objects,tests/runner/sample.cpp tests/runner/plain.cpp): private ALL_CXXFLAGS += -O0

$(BUILD)/tests/runner-sample: $(call own_objects,tests/runner/sample.cpp $(RANKS_JOB_SOURCES)) \
                              $(RANKS_SUPPORT) | $(BUILD)/lib/libferry.so
	$(call say,LINK) $(LINK) -o $@ $^ $(LINK_FERRY) $(MPI_LIBS) -lgtest -ldl

$(BUILD)/tests/runner-plain: $(call own_objects,tests/runner/plain.cpp)
	$(call say,LINK) $(LINK) -o $@ $^ -lgtest_main -lgtest
endif
