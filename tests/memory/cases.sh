# shellcheck shell=bash disable=SC2034,SC2154
check configure/fast-math "$ROOT/tests/memory/refuses-fast-math"

memory_job_cases() {
  local driver=() limit=60 job=("$LAUNCH" -n 2)
  if [[ $(configured HAVE_CUDA) == yes ]]; then use_standin; else skip_reason="built without CUDA"; fi
  check pinned "${driver[@]}" "${job[@]}" "$TESTS/memory-job-test" '--gtest_filter=Pinned.*'
  check pinned/without-toolkit "${driver[@]}" "${job[@]}" "$TESTS/memory-job-test-without-cuda" \
    '--gtest_filter=Pinned.*'
  check slow-driver "${driver[@]}" "${job[@]}" "$TESTS/memory-job-test" '--gtest_filter=SlowDriver.*'
}

memory_job_cases
