# shellcheck shell=bash disable=SC2034
[[ $(configured HAVE_FORTRAN) == yes ]] || skip_reason="built without Fortran"

check rig/heat-resumes "$ROOT/tests/rigs/slurm" "$ROOT/tests/fortran/heat-resumes" --slurm
