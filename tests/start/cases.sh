# shellcheck shell=bash
# start-test forks its own ranks; start-rank takes them from a launcher.
for suite in Reading Protocol Detection Ways Faults Rounds DefaultStore Preempt; do
  check "start/$suite" "$TESTS/start-test" "--gtest_filter=$suite.*"
done
check start/mpi "$LAUNCH" -n 4 "$TESTS/start-rank" mpi 4
check start/mpi/transport FERRY_TRANSPORT=mpi "$LAUNCH" -n 2 "$TESTS/start-rank" mpi 2
check start/mpi/coordinator "$LAUNCH" -n 2 "$TESTS/start-rank" --coordinator mpi 2
check start/tools "$ROOT/tests/start/tools"
check start/sync-point-cost "$TESTS/sync-point-cost"
