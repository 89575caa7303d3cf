# shellcheck shell=bash disable=SC2034,SC2154
# Device buffers between hosts, where only TCP links them.
source "$ROOT/scripts/lib/device-cases.sh"

if [[ $(configured HAVE_CUDA) == yes ]] && libraries=$(cuda_ucx_libraries); then
  use_standin "$libraries"
else
  skip_reason="needs the CUDA Toolkit and a UCX with CUDA"
fi
check rig/hosts/device "${driver[@]}" FERRY_SEGMENT_SIZE=16K \
  "$ROOT/tests/rigs/hosts" 2,2 "$TESTS/ranks-test" --quick --memory=device
