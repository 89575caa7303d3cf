# shellcheck shell=bash disable=SC2034,SC2154
limit=60
[[ $(configured HAVE_FORTRAN) == yes ]] || skip_reason="built without Fortran"

check fortran/1 "$LAUNCH" -n 1 "$TESTS/fortran-test"
check fortran/3 "$LAUNCH" -n 3 "$TESTS/fortran-test"
check fortran/stops "$ROOT/tests/fortran/stops"
check fortran/temporaries "$ROOT/tests/fortran/temporaries"
check fortran/headers "$ROOT/tests/fortran/headers"
check fortran/pencil/3 "$LAUNCH" -n 3 "$BUILT/bin/pencil"
check fortran/pencil/4 "$LAUNCH" -n 4 "$BUILT/bin/pencil"
check fortran/poisson "$ROOT/tests/fortran/poisson-agrees"
check fortran/heat/same-bits "$ROOT/tests/fortran/heat-agrees" 1 2 3 4 8
check fortran/heat/resumes "$ROOT/tests/fortran/heat-resumes"

# fortran_case_needing HAVE_PART REASON NAME COMMAND...
fortran_case_needing() {
  local skip_reason=$skip_reason
  [[ $(configured "$1") == yes ]] || : "${skip_reason:=$2}"
  check "${@:3}"
}

fortran_case_needing HAVE_MPI_FORTRAN "needs MPI's Fortran modules" \
  fortran/mpi "$LAUNCH" -n 3 "$TESTS/fortran-mpi-test"
use_standin
fortran_case_needing HAVE_CUDA "built without CUDA" \
  fortran/device "${driver[@]}" FERRY_CUDA=staged "$LAUNCH" -n 2 "$TESTS/fortran-device-test"
