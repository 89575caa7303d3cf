# shellcheck shell=bash disable=SC2034,SC2154

# stress_case NAME RANKS OPTIONS [VARIABLE=VALUE...]
stress_case() {
  # shellcheck disable=SC2086
  check "stress/$1" "${@:4}" "$LAUNCH" -n "$2" "$TESTS/stress-test" $3
}

stress_case auto 5 '--seed=1 --operations=5000'
stress_case pair 2 '--seed=6 --operations=4000 --alloc'
stress_case ucx 4 '--seed=2 --operations=4000' FERRY_TRANSPORT=ucx
stress_case threads 3 '--seed=3 --operations=1500 --threads=3' FERRY_SINGLE_COPY=on
stress_case scarce 3 '--seed=4 --operations=3000 --largest=300000' FERRY_EARLY_LIMIT=64K FERRY_SEGMENT_SIZE=4K
check stress/faults "$ROOT/tests/stress/faults" --at-once 5 auto,ucx 0 9

if [[ $(configured HAVE_CUDA) == yes ]]; then use_standin; else skip_reason="built without CUDA"; fi
stress_case device 3 '--seed=5 --operations=800 --largest=1000000 --memory=mixed' "${driver[@]}"
# With this seed, a stopped rank comes back to find its peers gone and its device transfers open.
[[ $skip_reason ]] || cuda_ucx_libraries >/dev/null || skip_reason="needs a UCX with CUDA"
check stress/faults/device "$ROOT/tests/stress/faults" auto,ucx,tcp,hosts,device 159 159
