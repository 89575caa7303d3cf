# shellcheck shell=bash
check scaling "$LAUNCH" -n 2 "$TESTS/scaling-bench" --quick
