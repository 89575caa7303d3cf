# shellcheck shell=bash
check runner "$ROOT/tests/runner/check"
