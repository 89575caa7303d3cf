# shellcheck shell=bash
# Reads the output of GoogleTest programs, which exit with status 0 even if they tested nothing.
# The output may be that of several ranks. Lines that begin `rank R:` are from tests/ranks/support.

# unmatched_pattern LOG COMMAND...: prints a pattern of the command's filter that chose no test.
unmatched_pattern() {
  local argument patterns=() pattern tests test
  for argument in "${@:2}"; do
    [[ $argument == --gtest_filter=* ]] || continue
    argument=${argument#*=}
    IFS=: read -ra patterns <<<"${argument%%-*}"
  done
  mapfile -t tests < <(grep -aoP '\[ RUN +\] \K\S+' "$1")
  for pattern in "${patterns[@]}"; do
    for test in "${tests[@]}"; do
      # shellcheck disable=SC2053 # GoogleTest's wildcards are the shell's
      if [[ $test == $pattern ]]; then continue 2; fi
    done
    echo "$pattern"
    return
  done
}

# googletest_outcome LOG COMMAND...: for a command that exited with status 0, prints `ok`, `skip` or
# `FAIL`, and then a note. A job is skipped if any one of its ranks skipped every test.
googletest_outcome() {
  local pattern
  pattern=$(unmatched_pattern "$@")
  if [[ $pattern ]]; then
    echo "FAIL no test matches $pattern"
    return
  fi
  tr -d '\0' <"$1" | awk '
    reason_follows { reason = $0; reason_follows = 0 }
    /:[0-9]+: Skipped$/ { reason_follows = 1 }
    /\[==========\] Running / { began = 1 }
    /\[==========\] Running 0 tests/ { empty = 1 }
    /\[  PASSED  \] [0-9]+ test|rank [0-9]+: ok$/ { ended = 1 }
    /\[  PASSED  \] 0 tests/ { none_passed = 1 }
    /^\[  SKIPPED \] [0-9]+ test/ { skipped = $4 " " ($4 == 1 ? "test" : "tests") " skipped" }
    sub(/.*rank [0-9]+: skipped, /, "") { rank_reason = $0 }
    END {
      if (empty) print "FAIL ran no test"
      else if (rank_reason != "") print "skip", rank_reason
      else if (none_passed) print "skip", reason
      else if (began && !ended) print "FAIL exited in the middle of a test"
      else print "ok", skipped
    }'
}
