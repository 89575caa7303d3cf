# shellcheck shell=bash
for name in ACutLinkIsALostRankAndTheOthersGoOn AReceiveFromAnySourceHearsOfIt \
  ARankThatIsBackIsStillLeftOut ARankThatComputesIsNotSilent; do
  limit=90 check "rig/hosts/$name" \
    "$ROOT/tests/rigs/hosts" 1,1,2 "$TESTS/hosts-test" "--gtest_filter=Hosts4.$name"
done
