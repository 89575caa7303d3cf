# shellcheck shell=bash
# The tests and benchmarks of scripts/gpu-check, which a bundle runs too.
source "$ROOT/scripts/lib/runner.sh"
source "$ROOT/scripts/lib/device-cases.sh"

GPU_CHECK_SECONDS=580

require_gpu() { have_gpu || die "nvidia-smi finds no GPU; --stand-in rehearses without one"; }

# benchmark NAME COMMAND...: a case whose output is shown and saved, if a real card made it.
benchmark() {
  check "$@"
  show_benchmark "$1"
}

show_benchmark() {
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

# The folder of a Python package's, which is where PyTorch has it. Empty for the system's.
find_nccl() {
  python3 -c 'import nvidia.nccl; print(list(nvidia.nccl.__path__)[0] + "/lib")' 2>/dev/null ||
    [[ $(/sbin/ldconfig -p) == *libnccl.so.2* ]]
}

# stream_cases staged|nccl
stream_cases() {
  local nccl=$TESTS/nccl skip_reason='' solver=$TESTS/graph-solver-on-standin launch rival=()
  local size=(-s '8,5M' -i 1 --batches 1)
  if $timed; then solver=$BUILT/bin/graph-solver size=(-s '8,64K,8M' -i 20 --batches 3); fi
  if [[ $1 == nccl ]]; then
    rival=(--vs-nccl)
    if $timed; then nccl=$(find_nccl) || skip_reason="needs libnccl.so.2"; fi
  fi
  stream_case "$1" 2
  solver_case "$1" 2 "$solver"
  for launch in queued captured; do
    on_route "ferry-bench/$launch" "$1" "$LAUNCH" 2 "$BUILT/bin/ferry-bench" all_reduce all_to_all halo \
      --stream $launch "${rival[@]}" -c "${size[@]}"
    show_benchmark "streams/$1/ferry-bench/$launch"
  done
  # The suite Nccl needs the test-only one.
  stream_failure_cases "$1" ^Nccl
}

# What calls that are queued on a stream build on.
probes() {
  local limit=20
  benchmark probe/stream-memory "${driver[@]}" "$TESTS/stream-memory-probe"
  benchmark probe/stream-memory/one-queue "${driver[@]}" CUDA_DEVICE_MAX_CONNECTIONS=1 \
    "$TESTS/stream-memory-probe"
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
  stream_cases staged
  stream_cases nccl
  benchmark kernel-bench "${driver[@]}" "$TESTS/kernel-bench"
  skip_reason=$no_direct_path transfer_benchmark
  skip_reason=$no_direct_path device_benchmark ucx-cuda 2 auto
  device_benchmark staged 2 staged
  for ranks in 4 8 16; do host_benchmark $ranks; done
  limit=300 check torch "${driver[@]}" "$ROOT/tests/torch/on-gpu"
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
