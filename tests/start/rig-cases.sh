# shellcheck shell=bash
check rig/start/hosts tests/rigs/hosts 1,2 "$TESTS/start-rank" mpi 3
check rig/start/slurm tests/rigs/slurm tests/rigs/slurm-without-pmi
