# shellcheck shell=bash disable=SC2034,SC2154
check configure/fast-math "$ROOT/tests/memory/refuses-fast-math"
