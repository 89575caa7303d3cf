# shellcheck shell=bash
# The rig's hosts share a kernel, as containers do.
limit=60 check rig/hosts/containers-divide-the-machine \
  "$ROOT/tests/rigs/hosts" 1,1 "$TESTS/placement-test" '--gtest_filter=Placement.RanksDivideTheMachine'
