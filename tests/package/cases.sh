# shellcheck shell=bash
check versions "LD_LIBRARY_PATH=$TESTS/mock${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}" \
  "$TESTS/package-test" '--gtest_filter=Versions.*'
