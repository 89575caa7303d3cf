# shellcheck shell=bash
# Cases on device buffers. They run in the environment that the array `driver` holds.

driver=()

# use_standin [FOLDER]: the stand-in driver, under the UCX in FOLDER or else the linked one.
use_standin() {
  driver=("LD_LIBRARY_PATH=$TESTS/standin${1:+:$1}${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}")
  # The stand-in has no inter-process handles and no memory hooks.
  if [[ ${1:-} ]]; then driver+=("UCX_TLS=sm,self,tcp,cuda_copy" UCX_MEMTYPE_CACHE=n); fi
}

# device_case staged|ucx-cuda TRANSPORT device|mixed RANKS [VARIABLE=VALUE...]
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
}

# driver_calls_case staged|ucx-cuda [VARIABLE=VALUE...]: needs the stand-in.
driver_calls_case() {
  check "device/$1/driver-calls" "${driver[@]}" "${@:2}" \
    "$LAUNCH" -n 2 "$TESTS/driver-calls-test" --memory=device "--expect-path=$1"
}

# example_case staged|ucx-cuda [VARIABLE=VALUE...]
example_case() { check "device/$1/example" "${driver[@]}" "${@:2}" "$LAUNCH" -n 3 "$BUILT/bin/device-ring"; }

# These expect the stand-in's bus ids.
placement_cases() {
  check placement "${driver[@]}" "$LAUNCH" -n 2 "$TESTS/placement-test"
  check info "${driver[@]}" "MPIEXEC=$LAUNCH" "$TESTS/info-test"
}
