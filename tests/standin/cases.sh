# shellcheck shell=bash disable=SC2034,SC2154
# The stand-in driver's own rules.

standin_cases() {
  local driver=() skip_reason='' limit=60
  if [[ $(configured HAVE_CUDA) == yes ]]; then use_standin; else skip_reason="built without CUDA"; fi
  check standin "${driver[@]}" "$TESTS/standin-test"
}

standin_cases
