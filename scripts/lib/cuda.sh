# shellcheck shell=bash
# Finds a GPU, the CUDA Toolkit, and a UCX that has CUDA.
source "$ROOT/scripts/lib/packages.sh"

have_gpu() { nvidia-smi -L 2>/dev/null | grep '^GPU ' >/dev/null; }

toolkit_program() { PATH=${CUDA_HOME:+$CUDA_HOME/bin:}$PATH:/usr/local/cuda/bin command -v "$1"; }

# The Toolkit's major version, or else the driver's.
cuda_major() {
  { "$(toolkit_program nvcc)" --version || nvidia-smi; } 2>/dev/null |
    sed -n 's/.*\(release\|CUDA Version:\) \([0-9]*\)\..*/\2/p'
}

# ucx_has_cuda LIBUCP
ucx_has_cuda() { [[ -e ${1%/*}/ucx/libuct_cuda.so.0 ]]; }

# The libucp that the built library loads.
linked_ucx() { ldd "$BUILT/lib/libferry.so" | awk '$1 ~ /^libucp\./ { print $3 }'; }

# Prints the prefix of conda-forge's UCX, which has CUDA; installs it the first time.
conda_ucx() {
  local major prefix
  major=$(cuda_major)
  prefix=$CACHE/ucx-1.22-cuda-$major
  ucx_has_cuda "$prefix/lib/libucp.so" || conda_install "$prefix" ucx=1.22 "cuda-version=$major" ||
    return
  echo "$prefix"
}

# Prints the folder of UCX libraries that have CUDA. They can replace the linked ones at run time.
cuda_ucx_libraries() {
  local found
  found=$(linked_ucx)
  if ucx_has_cuda "$found"; then echo "${found%/*}"; else found=$(conda_ucx) && echo "$found/lib"; fi
}
