# shellcheck shell=bash disable=SC2034,SC2154
# Data pipes, and the example that they feed.

pipes_device_cases() {
  local driver=() skip_reason=''
  if [[ $(configured HAVE_CUDA) == yes ]]; then use_standin; else skip_reason="built without CUDA"; fi
  check pipes/device "${driver[@]}" FERRY_CUDA=staged "$LAUNCH" -n 2 "$program" --memory=device \
    --gtest_filter='*AnyLength*:*DoesNotFit*:*Stream*'
}

pipes_cases() {
  local program=$TESTS/pipes-test limit=90 transport name
  check pipes/without-ferry "$program" --without-ferry
  check pipes/auto "$LAUNCH" -n 2 "$program"
  check pipes/several "$LAUNCH" -n 4 "$program" --gtest_filter='Several.*'
  for transport in ucx mpi; do
    check "pipes/$transport" FERRY_TRANSPORT=$transport "$LAUNCH" -n 2 "$program" --gtest_filter='*/rank'
  done
  check pipes/unbuffered FERRY_EARLY_LIMIT=0 FERRY_PROGRESS_THREAD=off \
    "$LAUNCH" -n 3 "$program" --gtest_filter='Several.Each*'
  for name in TheServerDies AClientDies APipeIsLeftOpenAtFinalize; do
    check "pipes/$name" "$ROOT/tests/rigs/survivors" -n 3 "$program" \
      --gtest_also_run_disabled_tests "--gtest_filter=Ending.DISABLED_$name"
  done
  pipes_device_cases

  check rnn/gradients "$TESTS/rnn-gradients"
  for name in learns resumes; do check "rnn/$name" "$ROOT/tests/pipes/rnn" $name; done
}

pipes_cases
