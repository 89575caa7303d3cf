# shellcheck shell=bash disable=SC2034,SC2154

# hostile_case NAME TRANSPORT RANKS SUITES LAUNCHER...: $flag goes to the program.
hostile_case() {
  check "hostile/$2/$1" "FERRY_TRANSPORT=$2" "${@:5}" -n "$3" "$TESTS/hostile-test" \
    ${flag:+"$flag"} "--gtest_filter=$4"
}

# confined_case NAME TRANSPORT RANKS SUITES SIZE LAUNCHER
confined_case() {
  local skip_reason=${skip_reason:-}
  if [[ $("$(find_launcher)" --version) =~ HYDRA.*Version:\ +[5-9]\. ]]; then
    skip_reason="MPICH 5 itself needs /dev/shm, and leaves files there when killed"
  fi
  # Open MPI's own shared memory is in /dev/shm too.
  hostile_case "${@:1:4}" OMPI_MCA_btl=self,tcp OMPI_MCA_btl_tcp_if_include=lo \
    "$ROOT/tests/hostile/confined" "${@:5}"
}

hostile_cases() {
  local transport flag='' survivors=$ROOT/tests/rigs/survivors
  local unprivileged=()
  if ((EUID == 0)); then unprivileged=(setpriv --bounding-set -sys_ptrace); fi

  hostile_case crowd auto 5 'Crowd.*:Endpoints.*' "$LAUNCH"
  hostile_case alloc auto 2 'Alloc.*:NoThread.*' "${unprivileged[@]}" "$LAUNCH"
  hostile_case endurance auto 3 'Endurance.*' "$LAUNCH"
  hostile_case endurance ucx 2 'Endurance.*-*ComeAndGo' "$LAUNCH"
  for transport in auto ucx; do
    hostile_case process $transport 2 'Fork.*:Signals.*:CopyDenied.*' "${unprivileged[@]}" "$LAUNCH"
    flag=--small-shm confined_case small-shm $transport 4 'SmallSharedMemory.*' 1M "$LAUNCH"
    flag=--small-shm confined_case no-shm $transport 2 'SmallSharedMemory.*' none "$LAUNCH"
    flag=--loses-ranks hostile_case living-child $transport 3 Death.IsNotHiddenByALivingChild "$survivors"
    flag=--loses-ranks confined_case all-killed $transport 2 Death.OfEveryRankInMidTransfer 2G "$survivors"
  done

  if [[ $(configured HAVE_CUDA) == yes ]]; then use_standin; else skip_reason="built without CUDA"; fi
  hostile_case device-memory auto 2 'StandInDriver.*' "${driver[@]}" "$LAUNCH"
}

hostile_cases
