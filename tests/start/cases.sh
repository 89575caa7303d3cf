# shellcheck shell=bash
# start-test forks its own ranks; start-rank takes them from a launcher.
suite_cases start "$TESTS/start-test"
check start/mpi "$LAUNCH" -n 4 "$TESTS/start-rank" mpi 4
check start/mpi/transport FERRY_TRANSPORT=mpi "$LAUNCH" -n 2 "$TESTS/start-rank" mpi 2
check start/mpi/coordinator "$LAUNCH" -n 2 "$TESTS/start-rank" --coordinator mpi 2
# Open MPI 5's mpirun in a batch script: only ranks on other nodes inherit the step of its daemons.
in_step=(SLURM_JOB_ID=7 SLURM_STEP_ID=0 SLURM_STEP_NUM_TASKS=1 "SLURM_STEP_NODELIST=127.3.0.1")
coordinated=(env -u MPI_LOCALRANKID OMPI_COMM_WORLD_SIZE=2 "$TESTS/start-rank" --coordinator mpi 2)
check start/mpi/coordinator-in-slurm FERRY_TIMEOUT=10 \
  "$LAUNCH" -n 1 "${coordinated[@]}" : -n 1 env "${in_step[@]}" "${coordinated[@]}"
check start/mpi/stale-variables RANK=5 WORLD_SIZE=8 "${in_step[@]}" "$LAUNCH" -n 2 "$TESTS/start-rank" mpi 2
check start/tools "$ROOT/tests/start/tools"
check start/sync-point-cost "$TESTS/sync-point-cost"
