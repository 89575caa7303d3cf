# shellcheck shell=bash
# What a build needs: how to tell that each part works, and which packages bring it.
source "$ROOT/scripts/lib/packages.sh"

CONDA_TOOLS=$CACHE/tools

# part | Debian's packages | conda-forge's
PREREQUISITES='compiler|g++|c-compiler cxx-compiler
gfortran|gfortran|fortran-compiler
make|make|make
cmake|cmake|cmake
autoconf|autoconf|autoconf
pkg-config|pkg-config|pkg-config
mpi|mpich libmpich-dev|mpich
ucx|libucx-dev|ucx>=1.13
hwloc|libhwloc-dev|libhwloc
cli11|libcli11-dev|cli11
json|nlohmann-json3-dev|nlohmann_json
gtest|libgtest-dev|gtest'
# Ubuntu 24.04's MPICH starts N jobs of one rank each.
if grep -qs '^UBUNTU_CODENAME=noble' /etc/os-release; then
  PREREQUISITES=${PREREQUISITES/mpich libmpich-dev/openmpi-bin libopenmpi-dev}
fi

# header_is_usable HEADER [CONDITION]
header_is_usable() {
  local flags
  read -ra flags <<<"${CPPFLAGS:-}"
  printf '#include <%s>\n#if !(%s)\n#error\n#endif\n' "$1" "${2:-1}" |
    "${CXX:-g++}" -std=c++20 "${flags[@]}" -x c++ -E - &>/dev/null
}

# Whether MPICC builds a program that the mpiexec beside it starts as one job of two ranks.
mpi_works() {
  local mpicc cc=${CC:-gcc}
  mpicc=$(command -v "$1") || return
  MPICH_CC=$cc OMPI_CC=$cc "$mpicc" "$ROOT/scripts/lib/mpi_probe.c" -o "$SCRATCH/mpi_probe" &&
    LAUNCHER=${MPIEXEC:-${mpicc%mpicc*}mpiexec${mpicc##*mpicc}} \
      timeout 60 "$LAUNCH" -n 2 "$SCRATCH/mpi_probe"
} &>/dev/null </dev/null

# Sets `chosen_mpicc`. One that the user names is taken on trust, for configure to judge.
find_mpi() {
  local candidate
  chosen_mpicc=${MPICC:-}
  [[ -z $chosen_mpicc ]] || return 0
  for candidate in mpicc mpicc.mpich mpicc.openmpi; do
    if mpi_works "$candidate"; then
      chosen_mpicc=$(command -v "$candidate")
      return
    fi
  done
  return 1
}

is_usable() {
  case $1 in
    compiler) header_is_usable version '__cpp_lib_bit_cast && (__GNUC__ >= 12 || __clang__)' ;;
    gfortran) have "${FC:-gfortran}" ;;
    mpi) find_mpi ;;
    ucx) header_is_usable ucp/api/ucp.h 'UCP_API_VERSION >= UCP_VERSION(1, 13)' ;;
    hwloc) header_is_usable hwloc.h 'HWLOC_API_VERSION >= 0x20100' ;;
    cli11) header_is_usable CLI/Version.hpp 'CLI11_VERSION_MAJOR >= 2' ;;
    json) header_is_usable nlohmann/json.hpp ;;
    gtest) header_is_usable gtest/gtest_prod.h ;;
    *) have "$1" ;;
  esac
}

# Sets `missing`, `debian_packages` and `conda_packages`; fails if any part is missing.
survey() {
  local part debian conda
  missing=() debian_packages=() conda_packages=()
  while IFS='|' read -r part debian conda; do
    is_usable "$part" && continue
    missing+=("$part")
    read -ra debian_packages <<<"${debian_packages[*]} $debian"
    read -ra conda_packages <<<"${conda_packages[*]} $conda"
  done <<<"$PREREQUISITES"
  ((${#missing[@]} == 0))
}

use_conda_tools() {
  [[ -d $CONDA_TOOLS/conda-meta && :$PATH: != *:$CONDA_TOOLS/bin:* ]] || return 0
  export PATH=$CONDA_TOOLS/bin:$PATH
  export CPPFLAGS="${CPPFLAGS:-} -isystem $CONDA_TOOLS/include"
  export LDFLAGS="${LDFLAGS:-} -L$CONDA_TOOLS/lib -Wl,-rpath,$CONDA_TOOLS/lib"
}

# conda-forge also fills in where Debian's package is too old.
install_prerequisites() {
  use_conda_tools
  survey && return
  if can_use_apt; then
    apt_install "${debian_packages[@]}" || true
    survey && return
  fi
  conda_program >/dev/null || die "missing: ${missing[*]}.
Ask an administrator for Debian's ${debian_packages[*]}, or let this script use conda-forge's:
$CONDA_HINT"
  # Twice, because conda-forge's compiler does not see the libraries that the system's saw.
  for _ in first second; do
    conda_install "$CONDA_TOOLS" "${conda_packages[@]}" || die "could not install ${conda_packages[*]}"
    use_conda_tools
    survey && return
  done
  die "installed, but still not usable: ${missing[*]}"
}
