# The C++ header and the version queries.
ifeq ($(HAVE_GTEST),yes)
MOCKS = $(addprefix $(BUILD)/tests/mock/,libcuda.so.1 libcudnn.so.8 libcudnn.so.9 libnccl.so.2)
tests: $(BUILD)/tests/package-test

PACKAGE_TEST_OBJECTS = $(call objects,$(wildcard tests/package/*.cpp))
$(PACKAGE_TEST_OBJECTS): private ALL_CXXFLAGS += -O0

$(BUILD)/tests/package-test: $(PACKAGE_TEST_OBJECTS) \
    $(call objects,$(wildcard tests/ranks/support/*.cpp)) | $(BUILD)/lib/libferry.so $(MOCKS)
	$(call say,LINK) $(LINK) -o $@ $^ $(LINK_FERRY) $(MPI_LIBS) $(UCX_LIBS) -lgtest -ldl

$(MOCKS): tests/package/mock/versioned.c
	$(call say,CC) $(CC) $(ALL_CFLAGS) -fPIC -shared -Wl,-soname,$(@F),-Bsymbolic -o $@ $<
endif
