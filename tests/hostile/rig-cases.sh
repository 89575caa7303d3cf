# shellcheck shell=bash disable=SC2016
# Between hosts a death shows by its connections, which the child keeps open.
check rig/hosts/living-child FERRY_SILENCE_LIMIT=3 \
  sh -c 'log=$("$@" 2>&1); echo "$log"; echo "$log" | grep -q "rank 0: ok$"' sh \
  "$ROOT/tests/rigs/hosts" --survive 1,1 \
  "$TESTS/hostile-test" --gtest_filter=Death.IsNotHiddenByALivingChild
