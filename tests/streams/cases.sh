# shellcheck shell=bash disable=SC2034,SC2154
# Stream communicators on the stand-in driver, with and without the test-only NCCL.
limit=120
if [[ $(configured HAVE_CUDA) == yes ]]; then use_standin; else skip_reason="built without CUDA"; fi
nccl=$TESTS/nccl

check streams/nccl-header "$ROOT/tests/rigs/nccl-header"
stream_case staged 1
stream_case staged 2
stream_case staged 3 FERRY_TRANSPORT=ucx
label=${label:-}one-queue/ stream_case staged 2 STANDIN_ONE_QUEUE=1
stream_case nccl 2
stream_case nccl 4
label=${label:-}one-queue/ stream_case nccl 3 STANDIN_ONE_QUEUE=1 FERRY_SEGMENT_SIZE=256K
for route in staged nccl; do
  stream_failure_cases $route
  solver_case $route 3 "$TESTS/graph-solver-on-standin"
done
for how in queued captured; do
  on_route "ferry-bench/$how" nccl "$LAUNCH" 2 "$BUILT/bin/ferry-bench" all --stream $how --vs-nccl \
    -s 70004 -W 3 -i 2 --batches 1 -c
done
