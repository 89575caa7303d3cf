# shellcheck shell=bash disable=SC2034,SC2154
# libferry_mpi.so under programs that know nothing of it.

preload_fortran_cases() {
  local binding skip_reason=''
  [[ $(configured HAVE_MPI_FORTRAN) == yes ]] || skip_reason="needs MPI's Fortran bindings"
  for binding in mpif mpi mpi_f08; do
    check "preload/fortran/$binding" "$served" 3 "$TESTS/preload-$binding"
    check "preload/fortran/$binding-linked" "$served" --linked 2 "$TESTS/preload-$binding-linked" thread
  done
}

preload_device_cases() {
  local driver=() skip_reason=''
  if [[ $(configured HAVE_CUDA) == yes ]]; then use_standin; else skip_reason="built without CUDA"; fi
  check preload/datatypes/device "${driver[@]}" FERRY_CUDA=staged \
    "$served" 2 "$TESTS/preload-datatypes" device 90
}

preload_cases() {
  local served=$ROOT/tests/preload/served limit=90 name
  check preload/c/1 "$served" 1 "$TESTS/preload-c"
  check preload/c/no-report "$LAUNCH" -n 2 "$TESTS/preload-c-linked"
  check preload/c/3 "$served" 3 "$TESTS/preload-c"
  check preload/c/linked FERRY_PROGRESS_THREAD=off "$served" --linked 2 "$TESTS/preload-c-linked"
  check preload/c/over-ucx FERRY_TRANSPORT=ucx "$served" 2 "$TESTS/preload-c"
  check preload/c/over-mpi FERRY_TRANSPORT=mpi "$served" 2 "$TESTS/preload-c"
  check preload/c/hierarchical FERRY_ALGORITHM=hierarchical "$served" 4 "$TESTS/preload-c" listed-departures
  check preload/sessions "$LAUNCH" -n 2 "$TESTS/preload-c-linked" sessions
  check preload/threads "$served" 2 "$TESTS/preload-c" threads
  check preload/threads/over-mpi FERRY_TRANSPORT=mpi "$served" 2 "$TESTS/preload-c" threads
  # On one core, a rank waits in MPI_Finalize for long enough that Ferry's thread would wake.
  check preload/threads/over-mpi/one-core FERRY_TRANSPORT=mpi \
    taskset --cpu-list "$(awk -F '[\t,-]' '/^Cpus_allowed_list/ { print $2 }' /proc/self/status)" \
    "$served" 2 "$TESTS/preload-c" threads
  check preload/timeout FERRY_TIMEOUT=4s \
    "$served" --says 'MPI_Barrier failed .* rank 1 has not arrived' 2 "$TESTS/preload-c" timeout
  check preload/beside-ferry/outside "$served" 3 "$TESTS/preload-beside-ferry"
  check preload/beside-ferry/inside "$served" 3 "$TESTS/preload-beside-ferry" inside
  check preload/datatypes/host "$served" 3 "$TESTS/preload-datatypes" host 900
  for name in exports failed-start fatal lost-rank whole-job report departures profiler last-to-come other-mpi; do
    check "preload/$name" "$ROOT/tests/preload/guest" "$name"
  done
  preload_device_cases
  preload_fortran_cases
}

preload_cases
