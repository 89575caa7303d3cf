# shellcheck shell=bash
# Takes a fresh machine to a configured build folder, and runs make there.
source "$ROOT/scripts/lib/prerequisites.sh"
source "$ROOT/scripts/lib/cuda.sh"

configure_arguments=()

run_make() { make -C "$ROOT" --no-print-directory -j"$(nproc)" BUILD="$BUILD" "$@"; }

# Where there is a GPU, adds to `configure_arguments` what selects a UCX that has CUDA.
choose_ucx() {
  local prefix
  have_gpu || return 0
  toolkit_program nvcc >/dev/null || say "Found a GPU but no CUDA Toolkit: host buffers only"
  ucx_has_cuda "$CONDA_TOOLS/lib/libucp.so" && return
  ucx_has_cuda "$("${CXX:-g++}" -print-file-name=libucp.so)" && return
  if prefix=$(conda_ucx); then
    # Unlike RUNPATH, RPATH also steers the UCX that MPI loads.
    configure_arguments+=("--with-ucx=$prefix"
      "LDFLAGS=${LDFLAGS:-} -Wl,--disable-new-dtags,-rpath,$prefix/lib")
  else
    say "This UCX lacks CUDA, so GPU buffers will pass through host memory. For one that has it:
$CONDA_HINT"
  fi
}

# Whether the user ran configure, and it found all that the demo and the tests need.
configured_by_user() {
  [[ $BUILT/config.mk -nt $BUILT/configured-with ]] &&
    [[ $(configured HAVE_TOOLS) == yes && $(configured HAVE_GTEST) == yes ]]
}

run_configure() {
  say "Configuring $BUILD"
  quietly run_make configure
  (cd "$ROOT" && quietly ./configure BUILD="$BUILD" "$@") || die "configure failed; see config.log"
}

# configure_once [ARGUMENT...]: configuring again would rebuild every object.
configure_once() {
  local stamp=$BUILT/configured-with
  local wanted="$* ${CXX:-} ${CPPFLAGS:-} ${CXXFLAGS:-} ${LDFLAGS:-} ${SANITIZE:-}"
  [[ -e $BUILT/config.mk && ! $BUILT/config.mk -nt $stamp && $stamp -nt $ROOT/configure.ac ]] &&
    [[ $(<"$stamp") == "$wanted" ]] && return
  run_configure "$@"
  echo "$wanted" >"$stamp"
}

prepare() {
  use_conda_tools
  configured_by_user && return
  install_prerequisites
  configure_arguments+=("MPICC=$chosen_mpicc")
  choose_ucx
  configure_once "${configure_arguments[@]}"
}

# build TARGET...
build() {
  say "Building in $BUILD"
  run_make "$@" >&2 || die "the build failed"
}

prepare_and_build() {
  local targets
  read -ra targets <<<"${TARGETS:-all tests}"
  prepare
  build "${targets[@]}"
}
