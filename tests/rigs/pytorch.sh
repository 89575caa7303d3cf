# shellcheck shell=bash disable=SC2034
# For rigs that need a real PyTorch 2, and have sourced scripts/lib/common.sh.
source "$ROOT/scripts/lib/packages.sh"

PYTORCH=$CACHE/pytorch
PYTHON=$PYTORCH/bin/python
TORCHRUN=$PYTORCH/bin/torchrun

# Installs conda-forge's CPU build, once. Call it before `isolate`, which cuts off the network.
need_pytorch() {
  mkdir -p "$CACHE"
  {
    flock 9
    [[ -x $TORCHRUN ]] || conda_install "$PYTORCH" 'pytorch=2.*=cpu_generic*' ||
      cannot_run "$CONDA_HINT"
  } 9>"$PYTORCH.lock"
}
