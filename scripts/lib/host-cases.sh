# shellcheck shell=bash disable=SC2034
# The cases that need no CUDA driver.

single_process_cases() {
  local program
  for program in unit topology memory; do check "$program" "$TESTS/$program-test"; done
  check simulator env --chdir="$ROOT" "$TESTS/simulator-test"
}

ranks_cases() {
  local transport ranks
  for transport in auto ucx; do
    for ranks in 1 2 3 5 8; do
      [[ $transport/$ranks != ucx/8 ]] || continue
      check "ranks/$transport/$ranks" FERRY_TRANSPORT=$transport "$LAUNCH" -n $ranks "$TESTS/ranks-test"
    done
  done
  # Enough for the hierarchical algorithms, in the form for shared cores on a small machine.
  check ranks/auto/10 "$LAUNCH" -n 10 "$TESTS/ranks-test" --quick
  for ranks in 2 5; do
    check "ranks/mpi/$ranks" FERRY_TRANSPORT=mpi "$LAUNCH" -n $ranks "$TESTS/ranks-test"
  done
}

# Streaming stores stand for cores that share no cache, between which other copies are chosen.
alloc_cases() {
  check alloc/near/2 FERRY_STREAMING_STORES=off "$LAUNCH" -n 2 "$TESTS/ranks-test" --alloc
  check alloc/far/3 FERRY_STREAMING_STORES=on "$LAUNCH" -n 3 "$TESTS/ranks-test" --alloc --quick
}

# setting_case RANKS VARIABLE=VALUE...
setting_case() { check "setting/${*:2}" "${@:2}" "$LAUNCH" -n "$1" "$TESTS/ranks-test" --quick; }

setting_cases() {
  local algorithm
  for algorithm in tree scatter_gather doubling bruck halving hierarchical; do
    setting_case 5 FERRY_ALGORITHM=$algorithm
  done
  for algorithm in pairwise ring linear publish ordered; do
    setting_case 3 FERRY_ALGORITHM=$algorithm
  done
  setting_case 3 FERRY_SEGMENT_SIZE=1K
  setting_case 3 FERRY_SINGLE_COPY=off
  setting_case 3 FERRY_SINGLE_COPY=on
  setting_case 3 FERRY_STREAMING_STORES=on
  setting_case 2 FERRY_COPY=route=write,receiver=streaming
  setting_case 2 FERRY_COPY=route=split
  setting_case 2 FERRY_COPY=sender=string,receiver=string,slots=8
  setting_case 3 FERRY_EARLY_LIMIT=0
  setting_case 3 FERRY_TRANSPORT=ucx UCX_TLS=tcp,self
  check prefetches "$ROOT/tests/ranks/prefetches-survive"
  check ucx/knows-the-job "$ROOT/tests/ranks/ucx-knows-the-job"
}

# Each test starts or breaks a whole job, so each gets its own.
lifecycle_cases() {
  local limit=60
  job_cases lifecycle "$TESTS/lifecycle-test"
  check lifecycle/hierarchical/Mismatch FERRY_ALGORITHM=hierarchical \
    "$LAUNCH" -n 3 "$TESTS/lifecycle-test" '--gtest_filter=Mismatch.OnePairsSizes'
}
