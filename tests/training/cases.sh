# shellcheck shell=bash disable=SC2034,SC2154
# Parameters, lists and the reducer, and their benchmarks.

training_cases() {
  local program=$TESTS/training-test ranks skip_reason=''
  for ranks in 1 2 3 5; do check "training/auto/$ranks" "$LAUNCH" -n $ranks "$program"; done
  check training/ucx/3 FERRY_TRANSPORT=ucx "$LAUNCH" -n 3 "$program"
  check training/mpi/2 FERRY_TRANSPORT=mpi "$LAUNCH" -n 2 "$program"
  check training/debug/2 FERRY_DEBUG=detail "$LAUNCH" -n 2 "$program"
  check training/straggler "$ROOT/tests/rigs/survivors" -n 2 "$TESTS/training-straggler"
  check training/bench "$LAUNCH" -n 2 "$BUILT/bin/ferry-bench" reducer coalesced \
    -s 64 -i 1 --batches 1 --check --vs-mpi

  if [[ $(configured HAVE_CUDA) == yes ]]; then use_standin; else skip_reason="built without CUDA"; fi
  check training/device/2 "${driver[@]}" "$LAUNCH" -n 2 "$program" --memory=device
  check training/mixed/3 "${driver[@]}" "$LAUNCH" -n 3 "$program" --memory=mixed
}

training_cases
