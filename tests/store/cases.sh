# shellcheck shell=bash
check store env --chdir="$ROOT" "$TESTS/store-test"
