# shellcheck shell=bash
# The tests and benchmarks of scripts/gpu-check, which a bundle runs too.
source "$ROOT/scripts/lib/runner.sh"
source "$ROOT/scripts/lib/device-cases.sh"

GPU_CHECK_SECONDS=460

require_gpu() { have_gpu || die "nvidia-smi finds no GPU; --stand-in rehearses without one"; }

# benchmark NAME COMMAND...: a case whose output is shown and saved, if a real card made it.
benchmark() {
  check "$@"
  if $timed && [[ -s $CASE_LOG ]]; then tee -a "$results/benchmarks.txt" <"$CASE_LOG"; fi
}

# benchmark_path NAME FERRY_CUDA
benchmark_path() {
  local size=(-m 8:16M -i 10 -x 2)
  $timed || size=(-m 64K:128K -i 2 -x 1)
  benchmark "ferry-bench/$1" "${driver[@]}" "FERRY_CUDA=$2" "$LAUNCH" --bind -n 2 \
    "$BUILT/bin/ferry-bench" device_copy latency broadcast all_to_all all_reduce -d cuda -c --vs-mpi "${size[@]}"
}

sanitizer_case() {
  local skip_reason='' sanitizer
  sanitizer=$(toolkit_program compute-sanitizer) || skip_reason="compute-sanitizer is not installed"
  $timed || skip_reason="needs a real card"
  check compute-sanitizer "$sanitizer" --error-exitcode 1 --report-api-errors no "$TESTS/gpu-test"
}

# The most telling cases come first, in case time runs out. All ranks share the first GPU.
gpu_cases() {
  local limit=90 deadline=$((SECONDS + GPU_CHECK_SECONDS))
  check gpu "${driver[@]}" "$TESTS/gpu-test"
  skip_reason=$no_direct_path device_case ucx-cuda auto device 2
  device_case staged auto device 2 FERRY_CUDA=staged
  skip_reason=$no_direct_path example_case ucx-cuda
  example_case staged FERRY_CUDA=staged
  benchmark kernel-bench "${driver[@]}" "$TESTS/kernel-bench"
  skip_reason=$no_direct_path benchmark_path ucx-cuda auto
  benchmark_path staged staged
  sanitizer_case
  skip_reason=$no_direct_path device_case ucx-cuda ucx mixed 3
  device_case staged ucx mixed 3 FERRY_CUDA=staged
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
