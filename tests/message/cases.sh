# shellcheck shell=bash disable=SC2034,SC2154

check message/host "$TESTS/message-test" '--gtest_filter=-DevicePaths.*'
if [[ $(configured HAVE_CUDA) == yes ]]; then use_standin; else skip_reason="built without CUDA"; fi
check message/device "${driver[@]}" "$TESTS/message-test" '--gtest_filter=DevicePaths.*'
