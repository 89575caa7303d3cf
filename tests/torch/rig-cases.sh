# shellcheck shell=bash disable=SC2034,SC2154
# ferry.torch, with conda-forge's PyTorch.
source "$ROOT/scripts/lib/device-cases.sh"

limit=600
here=$ROOT/tests/torch
for how in folder sdist git messages; do check "torch/install/$how" "$here/install" $how; done

limit=300
check torch/calls/2 "$here/run" torchrun 2 "$here/calls.py"
check torch/calls/3 "$here/run" mpiexec 3 "$here/calls.py"
check torch/lives "$here/run" none 1 "$here/lives.py"
check torch/training "$here/run" torchrun 2 "$here/training.py"
# A test of each call. Without the pattern, the whole suite takes over a minute.
quick='DistributedDataParallelCPU|all_gather(_object_subgroup|_coalesced_simple)?|(all_)?reduce_(sum|full_group_max)|'
quick+='all_reduce_coalesced_product|barrier(_timeout_full_group)?|batch_isend_irecv_gloo_tags|broadcast|destroy_group|'
quick+='gather|get_(backend|future)|scatter|send_recv_(any_source|with_tag_torch_profiler)|sparse_all_reduce_sum'
check torch/pytorchs-suite "$here/run" none 1 "$here/pytorchs_suite.py" "^test_($quick)$"
for launcher in torchrun mpiexec; do check "torch/launched/$launcher" "$here/run" $launcher 2 "$here/launched.py"; done
for launcher in srun srun-pmi; do
  check "torch/launched/$launcher" "$ROOT/tests/rigs/slurm" "$here/run" $launcher 2 "$here/launched.py"
done

[[ $(configured HAVE_CUDA) == yes ]] || skip_reason="built without CUDA"
use_standin "$TESTS/nccl"
check torch/standin/staged "${driver[@]}" FERRY_NCCL=off "$here/run" --standin mpiexec 2 "$here/calls.py"
check torch/standin/nccl "${driver[@]}" "$here/run" --standin own-hosts 3 "$here/calls.py"
