# shellcheck shell=bash
# Between hosts a death shows by its connections, which the child keeps open.
check rig/hosts/living-child FERRY_SILENCE_LIMIT=3 "$ROOT/tests/rigs/survivors" --hosts 1,1 \
  "$TESTS/hostile-test" --loses-ranks --gtest_filter=Death.IsNotHiddenByALivingChild
