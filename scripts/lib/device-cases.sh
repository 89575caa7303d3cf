# shellcheck shell=bash
# Cases on device buffers. They run in the environment that the array `driver` holds.

source "$ROOT/scripts/lib/declared-cases.sh"

driver=()

# use_standin [FOLDER]: the stand-in driver, under the UCX in FOLDER or else the linked one.
use_standin() {
  driver=("LD_LIBRARY_PATH=$TESTS/standin${1:+:$1}${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}")
  # So that UCX takes mapped memory for its cuda_ipc, as it does on some real machines.
  if [[ ${1:-} ]]; then driver+=(STANDIN_FABRIC=1); fi
}

# device_case staged|ucx-cuda TRANSPORT MEMORY RANKS [VARIABLE=VALUE...]
device_case() {
  check "device/$1/$2/$3/$4" "${driver[@]}" "FERRY_TRANSPORT=$2" "${@:5}" \
    "$LAUNCH" -n "$4" "$TESTS/ranks-test" --quick "--memory=$3" "--expect-path=$1"
}

# path_cases staged|ucx-cuda [VARIABLE=VALUE...]
path_cases() {
  device_case "$1" auto device 3 "${@:2}"
  device_case "$1" auto mixed 2 "${@:2}"
  device_case "$1" ucx device 2 "${@:2}"
  device_case "$1" ucx mixed 3 "${@:2}"
  label=${label:-}hierarchical/ device_case "$1" auto mixed 3 FERRY_ALGORITHM=hierarchical "${@:2}"
}

# suite_case NAME SUITES staged|ucx-cuda [VARIABLE=VALUE...]: some of device-test.
suite_case() {
  check "device/$3/$1" "${driver[@]}" "${@:4}" \
    "$LAUNCH" -n 2 "$TESTS/device-test" --memory=device "--expect-path=$3" "--gtest_filter=$2"
}

routes_case() { suite_case "routes/$1" 'Routes.*' "${@:2}"; }
guest_case() { suite_case guest 'Kernels.*:Guest.*:Reset.*' "$@"; }
driver_calls_case() { suite_case driver-calls 'DriverCalls.*' "$@"; }

ipc_case() {
  check device/ucx-cuda/carried-by-ipc "${driver[@]}" "$ROOT/tests/device/carried-by-ipc" "$BUILT/bin/ferry-bench"
}

# example_case staged|ucx-cuda [VARIABLE=VALUE...]
example_case() { check "device/$1/example" "${driver[@]}" "${@:2}" "$LAUNCH" -n 3 "$BUILT/bin/device-ring"; }

# on_route NAME staged|nccl LAUNCHER RANKS [VARIABLE=VALUE...] PROGRAM [ARGUMENT...]: a case on a
# stream communicator. $nccl is the folder of an NCCL that is not on the library path.
on_route() {
  local route=(FERRY_NCCL=off) through=()
  if [[ $2 == nccl ]]; then
    route=("${driver[0]:-LD_LIBRARY_PATH=${LD_LIBRARY_PATH:-}}${nccl:+:$nccl}")
    through=("$ROOT/tests/streams/as-own-host")
  fi
  check "streams/$2/$1" "${driver[@]}" "${route[@]}" "TEST_ROUTE=$2" "$3" -n "$4" "${through[@]}" env "${@:5}"
}

# stream_case staged|nccl RANKS [VARIABLE=VALUE...]
stream_case() { on_route "$2" "$1" "$LAUNCH" "${@:2}" "$TESTS/stream-test" --memory=device; }

# solver_case staged|nccl RANKS PROGRAM
solver_case() { on_route example "$1" "$LAUNCH" "${@:2}"; }

# stream_failure_cases staged|nccl [PATTERN]: leaves out the tests whose names match the pattern.
stream_failure_cases() {
  local left_out=${2:-^$} listed line test ranks verdict launcher
  [[ $1 == nccl ]] || left_out=^Nccl
  if [[ $skip_reason || ! -e $TESTS/stream-failures-test ]]; then
    skip_reason=${skip_reason:-is not built} check "streams/$1/failures"
    return
  fi
  # Even to list its tests, it needs some driver, and in a bundle the bundle's libraries.
  LD_LIBRARY_PATH=${LD_LIBRARY_PATH:+$LD_LIBRARY_PATH:}$TESTS/standin:$BUILT/lib \
    take_listing "streams/$1" "$TESTS/stream-failures-test" --list-jobs
  for line in "${listed[@]}"; do
    read -r test ranks _ verdict <<<"$line"
    [[ ! $test =~ $left_out ]] || continue
    launcher=$LAUNCH
    if [[ $verdict == each-rank ]]; then launcher=$ROOT/tests/rigs/survivors; fi
    on_route "$test" "$1" "$launcher" "$ranks" "$TESTS/stream-failures-test" "--gtest_filter=$test"
  done
}

# These expect the stand-in's bus ids.
placement_cases() {
  check placement "${driver[@]}" "$LAUNCH" -n 2 "$TESTS/placement-test"
  check info "${driver[@]}" "MPIEXEC=$LAUNCH" "$TESTS/info-test" --gtest_filter='Info.*'
}
