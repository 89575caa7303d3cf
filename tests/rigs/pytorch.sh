# shellcheck shell=bash disable=SC2034
# For rigs that need a real PyTorch, of $PYTORCH_VERSION, and have sourced scripts/lib/common.sh.
source "$ROOT/scripts/lib/packages.sh"

: "${PYTORCH_VERSION:=2.13}"
PYTORCH=$CACHE/pytorch-$PYTORCH_VERSION
PYTHON=$PYTORCH/bin/python
TORCHRUN=$PYTORCH/bin/torchrun

# Installs conda-forge's CPU build, once. Call it before `isolate`, which cuts off the network.
need_pytorch() {
  mkdir -p "$CACHE"
  {
    flock 9
    [[ -x $TORCHRUN ]] || conda_install "$PYTORCH" "pytorch=$PYTORCH_VERSION.*=cpu_generic*" ||
      cannot_run "$CONDA_HINT"
  } 9>"$PYTORCH.lock"
}
