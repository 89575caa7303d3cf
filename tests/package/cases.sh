# shellcheck shell=bash
check versions "LD_LIBRARY_PATH=$TESTS/mock${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}" \
  "$TESTS/package-test" '--gtest_filter=Versions.*'
check cxx "$LAUNCH" -n 3 "$TESTS/package-test" '--gtest_filter=Cxx.*'
