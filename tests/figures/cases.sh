# shellcheck shell=bash disable=SC2034
# The tables that scripts/compare prints.

figures_cases() {
  local skip_reason=''
  python3 -c 'import sys; sys.exit(sys.version_info < (3, 10))' 2>/dev/null ||
    skip_reason="needs Python 3.10"
  check figures python3 "$ROOT/tests/figures/tables_test.py"
}

figures_cases
