#!/bin/sh
#SBATCH --job-name=ferry
#SBATCH --time=10
#
# usage: sbatch --nodes=2 --ntasks-per-node=4 job.sbatch PROGRAM [ARGUMENT...]
set -e

# pmi2 for MPICH, pmix for Open MPI.
export SLURM_MPI_TYPE="${SLURM_MPI_TYPE:-pmi2}"
# A stuck rank then ends the job with its name, long before the time limit does.
export FERRY_TIMEOUT="${FERRY_TIMEOUT:-5min}"

srun ferry-info
srun ferry-bench all_reduce -m 1M:1M -c
srun "$@"
