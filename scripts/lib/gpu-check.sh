# shellcheck shell=bash
# The tests and benchmarks of scripts/gpu-check, which a bundle runs too.
source "$ROOT/scripts/lib/runner.sh"
source "$ROOT/scripts/lib/device-cases.sh"

GPU_CHECK_SECONDS=460

require_gpu() { have_gpu || die "nvidia-smi finds no GPU; --stand-in rehearses without one"; }

# benchmark NAME COMMAND...: a case whose output is shown and saved, if a real card made it.
benchmark() {
  check "$@"
  if $timed && [[ -s $CASE_LOG ]]; then
    { echo && echo "## $1" && cat "$CASE_LOG"; } | tee -a "$results/benchmarks.txt"
  fi
}

# device_benchmark NAME RANKS FERRY_CUDA
device_benchmark() {
  local size=(-s '8,64K,1M,8M,64M' -i 4 -x 2 --batches 3)
  $timed || size=(-s '8,5M' -i 1 --batches 1)
  benchmark "ferry-bench/$1/$2" "${driver[@]}" "FERRY_CUDA=$3" "$LAUNCH" --bind -n "$2" \
    "$BUILT/bin/ferry-bench" broadcast scatter gather all_to_all all_reduce halo -d cuda -c "${size[@]}"
}

transfer_benchmark() {
  local sizes=()
  $timed || sizes=(8 5000000)
  benchmark transfer-bench "${driver[@]}" "$LAUNCH" --bind -n 2 "$TESTS/transfer-bench" "${sizes[@]}"
}

# host_benchmark RANKS
host_benchmark() {
  local skip_reason=''
  (($(nproc) >= $1)) || skip_reason="needs $1 cores"
  $timed || skip_reason="is only timed"
  benchmark "ferry-bench/host/$1" "${driver[@]}" "$LAUNCH" --bind -n "$1" "$BUILT/bin/ferry-bench" \
    broadcast all_gather all_to_all all_reduce -s 8,1K,64K,1M --batches 5 -c --vs-mpi
}

# The system's, or else that of a Python package, which is where PyTorch has it.
find_nccl() {
  python3 -c 'import nvidia.nccl; print(list(nvidia.nccl.__path__)[0] + "/lib/libnccl.so.2")' \
    2>/dev/null || echo libnccl.so.2
}

# What calls that are queued on a stream can build on.
probes() {
  local limit=20
  benchmark probe/stream-memory "${driver[@]}" "$TESTS/stream-memory-probe"
  benchmark probe/stream-memory/one-queue "${driver[@]}" CUDA_DEVICE_MAX_CONNECTIONS=1 \
    "$TESTS/stream-memory-probe"
  local skip_reason=''
  $timed || skip_reason="needs a real card"
  benchmark probe/nccl "${driver[@]}" "$LAUNCH" -n 2 "$TESTS/nccl-probe" "$(find_nccl)"
}

# sanitizer_works PROGRAM: tries it on one short test. If it finds a bad access there, it works too.
sanitizer_works() {
  run_limited 20 "$1" "$TESTS/gpu-test" --gtest_filter=OnGpu.WorkLeavesTheCurrentContextAlone || true
  grep -qE 'ERROR SUMMARY: 0 errors|^=+ Invalid ' "$CASE_LOG"
}

sanitizer_case() {
  local skip_reason='' sanitizer
  if ! $timed; then
    skip_reason="needs a real card"
  elif ! sanitizer=$(toolkit_program compute-sanitizer); then
    skip_reason="compute-sanitizer is not installed"
  elif ! sanitizer_works "$sanitizer"; then
    skip_reason="compute-sanitizer cannot run on this machine"
  fi
  check compute-sanitizer "${sanitizer:-}" --error-exitcode 1 --report-api-errors no "$TESTS/gpu-test"
}

direct_path_cases() {
  local skip_reason=$no_direct_path memory
  for memory in device mapped pooled managed; do device_case ucx-cuda auto "$memory" 2; done
  routes_case ipc ucx-cuda
  ipc_case
  guest_case ucx-cuda
  example_case ucx-cuda
}

# The most valuable cases come first, in case time runs out. Ranks share the first GPU in the tests.
gpu_cases() {
  local limit=60 deadline=$((SECONDS + GPU_CHECK_SECONDS)) ranks
  check gpu "${driver[@]}" "$TESTS/gpu-test"
  direct_path_cases
  device_case staged auto device 2 FERRY_CUDA=staged
  benchmark kernel-bench "${driver[@]}" "$TESTS/kernel-bench"
  skip_reason=$no_direct_path transfer_benchmark
  skip_reason=$no_direct_path device_benchmark ucx-cuda 2 auto
  device_benchmark staged 2 staged
  for ranks in 4 8 16; do host_benchmark $ranks; done
  probes
  check driver-rules "${driver[@]}" STANDIN_FABRIC=0 "$TESTS/standin-test"
  skip_reason=$no_direct_path device_case ucx-cuda ucx mixed 3
  sanitizer_case
}

list_gpu_cases() {
  local timed=false no_direct_path=''
  gpu_cases
  finish
}

# gpu_check card|stand-in RESULTS_FOLDER [FOLDER OF A UCX WITH CUDA]
gpu_check() {
  local results=$2 no_direct_path=''
  [[ ${3:-} ]] || no_direct_path="needs a UCX with CUDA"
  mkdir -p "$results"
  rm -f "$results"/{cases,benchmarks}.txt
  transcript=$results/cases.txt
  if [[ $1 == card ]]; then
    require_gpu
    if [[ ${3:-} ]]; then driver=("LD_LIBRARY_PATH=$3${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}"); fi
    nvidia-smi --query-gpu=name,memory.total,driver_version --format=csv,noheader |
      sed 's/^/GPU: /' | tee "$transcript" "$results/benchmarks.txt"
  else
    use_standin "${3:-}"
    timed=false
    echo "GPU: none. The stand-in driver checks logic only, so no timings are shown." | tee "$transcript"
  fi
  gpu_cases
  say "Results are in $results"
  finish
}
