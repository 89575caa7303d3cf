# shellcheck shell=bash
# Packs scripts/gpu-check for a GPU host that has no network, MPI, UCX or hwloc.

BUNDLE_LIMIT_MIB=64
BUNDLE_PROGRAMS=(bin/{ferry-bench,device-ring,graph-solver} tests/graph-solver-on-standin
  tests/{gpu,ranks,device,standin,stream,stream-failures}-test tests/nccl/libnccl.so.2
  tests/{kernel,transfer}-bench tests/stream-memory-probe)
BUNDLE_SCRIPTS=(scripts/launch scripts/lib/{common,cuda,packages,runner,googletest,gpu-check}.sh
  scripts/lib/{declared,device}-cases.sh tests/device/carried-by-ipc tests/streams/as-own-host tests/rigs/survivors
  tests/torch/{on-gpu,{support,calls,training}.py} examples/torch/transformer.py)
# The host has one machine's worth of ranks, so UCX's network modules stay behind.
UCX_MODULES=(libuct_cma libuct_cuda libucm_cuda)
# glibc and the driver must be the host's own.
HOST_LIBRARIES='^(ld-linux.*|lib(c|m|dl|rt|pthread|resolv|util|anl|mvec|cuda|nvidia-.*))\.so'

# needed_libraries SEARCH_PATH FILE...: prints the name and the path of each, once.
needed_libraries() {
  LD_LIBRARY_PATH=$1${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH} ldd "${@:2}" |
    HOST_LIBRARIES=$HOST_LIBRARIES awk \
      '$2 == "=>" && $1 !~ ENVIRON["HOST_LIBRARIES"] && !seen[$1]++ { print $1, $3 }'
}

# pack FILE DESTINATION
pack() { install -D --strip "$1" "$2"; }

# pack_libraries FOLDER SEARCH_PATH FILE...
pack_libraries() {
  local name path
  needed_libraries "${@:2}" >"$SCRATCH/libraries"
  while read -r name path; do
    [[ -e $path ]] || die "cannot find $name"
    pack "$path" "$1/lib/$name"
  done <"$SCRATCH/libraries"
}

# make_bundle FOLDER UCX_LIBRARIES
make_bundle() {
  local bundle=$1 ucx=$2 hydra toolkit file size
  local -A packed=()
  hydra=$(realpath "$(command -v "$(configured MPIEXEC)")")
  [[ -x ${hydra%/*}/hydra_pmi_proxy ]] || die "a bundle needs a build with MPICH, not $hydra"
  toolkit=$(dirname "$(realpath "$(configured NVCC)")")/..

  packed[bin/mpiexec.hydra]=$hydra
  packed[bin/hydra_pmi_proxy]=${hydra%/*}/hydra_pmi_proxy
  for file in "${BUNDLE_PROGRAMS[@]}"; do packed[$file]=$BUILT/$file; done
  for file in "$TESTS"/standin/*.so.*; do packed[${file#"$BUILT"/}]=$file; done
  for file in "${UCX_MODULES[@]}"; do packed[lib/ucx/$file.so.0]=$ucx/ucx/$file.so.0; done
  for file in "${!packed[@]}"; do pack "${packed[$file]}" "$bundle/$file"; done
  pack_libraries "$bundle" "$ucx:$toolkit/lib64" "${packed[@]}"

  for file in "${BUNDLE_SCRIPTS[@]}"; do install -D "$ROOT/$file" "$bundle/$file"; done
  cp -r "$ROOT"/{include,python} "$bundle"
  install "$ROOT/scripts/lib/bundle-run" "$bundle/run"
  # Wherever it is put, it stays out of commits.
  echo '*' >"$bundle/.gitignore"

  size=$(du --summarize --apparent-size --block-size=1M "$bundle" | cut -f 1)
  ((size < BUNDLE_LIMIT_MIB)) || die "$bundle takes $size MiB; the limit is $BUNDLE_LIMIT_MIB"
  say "Packed $size MiB. Copy $bundle to the GPU host and start its ./run"
}
