# shellcheck shell=bash
for name in Hosts4.{ACutLinkIsALostRankAndTheOthersGoOn,AReceiveFromAnySourceHearsOfIt} \
  Hosts4.{ARankThatIsBackIsStillLeftOut,AStoppedRankThatNobodyWaitsForGoesOn,ARankThatComputesIsNotSilent} \
  Fabric4.{ListensOnlyOnTheInterfaceThatJoinsTheHosts,NicsThatUcxCannotDriveGiveWayToTcp} \
  Fabric4.{WithoutTcpMpiCarriesTheBytes,AnErrorOnThisRankIsNotBlamedOnThePeer}; do
  limit=90 check "rig/hosts/${name#*.}" "$ROOT/tests/rigs/hosts" 1,1,2 "$TESTS/hosts-test" "--gtest_filter=$name"
done
# Its death must be known, not guessed, for half of the ranks without the lowest to go on.
# shellcheck disable=SC2016
limit=90 check rig/hosts/last-rank-shrinks sh -c 'log=$("$@" 2>&1); echo "$log"; echo "$log" | grep -q "rank 1: ok$"' sh \
  "$ROOT/tests/rigs/hosts" --survive 1,1 "$TESTS/lifecycle-test" --gtest_filter=Lost2.TheLastRankShrinks
# Containers that share IPC but not process ids. UCX's keepalive looks for its peers' processes.
# shellcheck disable=SC2016
limit=90 check rig/containers UCX_KEEPALIVE_INTERVAL=100ms sh -c \
  'for rank in 1 0; do RANK=$rank unshare --pid --fork --mount-proc "$@" & jobs="$jobs $!"; done
   for job in $jobs; do wait "$job" || exit; done' sh env WORLD_SIZE=2 MASTER_ADDR=127.0.0.1 \
  MASTER_PORT=$((20000 + $$ % 10000)) "$TESTS/stress-test" --operations=1500
