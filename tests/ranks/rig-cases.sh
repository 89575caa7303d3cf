# shellcheck shell=bash

# hosts_case TEST RANKS TRANSPORT: the tests of hosts-test all expect these three hosts.
hosts_case() {
  limit=90 check "rig/hosts/${1#*.}" "FERRY_TRANSPORT=$3" \
    "$ROOT/tests/rigs/hosts" 1,1,2 "$TESTS/hosts-test" "--gtest_filter=$1"
}

each_declared_job rig/hosts "$TESTS/hosts-test" hosts_case
# Its death must be known, not guessed, for half of the ranks without the lowest to go on.
limit=90 check rig/hosts/last-rank-shrinks \
  "$ROOT/tests/rigs/survivors" --hosts 1,1 "$TESTS/lifecycle-test" --gtest_filter=Lost.TheLastRankShrinks
# Containers that share IPC but not process ids. UCX's keepalive looks for its peers' processes.
# shellcheck disable=SC2016
limit=90 check rig/containers UCX_KEEPALIVE_INTERVAL=100ms sh -c \
  'for rank in 1 0; do RANK=$rank unshare --pid --fork --mount-proc "$@" & jobs="$jobs $!"; done
   for job in $jobs; do wait "$job" || exit; done' sh env WORLD_SIZE=2 MASTER_ADDR=127.0.0.1 \
  MASTER_PORT=$((20000 + $$ % 10000)) "$TESTS/stress-test" --operations=1500
