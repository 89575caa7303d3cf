# shellcheck shell=bash
# Uses an installed Ferry as its users would.
source "$(dirname "${BASH_SOURCE[0]}")/../../scripts/lib/common.sh"

prefix="$SCRATCH/a prefix"
CONSUMER=$ROOT/tests/package/consumer

# install_by_staging MAKE...: as a packager does, then moves the result to the prefix.
install_by_staging() {
  local stage="$SCRATCH/it's staged"
  quietly "$@" DESTDIR="$stage" install
  [[ ! -e $prefix ]] || die "make install ignored DESTDIR"
  cp -a "$stage$prefix" "$prefix"
  quietly "$@" DESTDIR="$stage" uninstall
  expect_uninstalled "$stage$prefix"
}

expect_uninstalled() {
  local left
  left=$(find "$1" -mindepth 1 \( ! -type d -o -iname 'ferry*' \))
  [[ -z $left ]] || die "make uninstall left $left"
}

# expect_sum PROGRAM: it must load the installed Ferry, and add up the numbers of two ranks.
expect_sum() {
  local loaded
  loaded=$(ldd "$1" | grep libferry) || die "$1 does not load Ferry"
  ! grep -vF "=> $prefix/" <<<"$loaded" || die "$1 loads another Ferry"
  "$LAUNCH" -n 2 "$1" | tee "$SCRATCH/printed"
  grep -qx 'sum 41' "$SCRATCH/printed" || die "$1 printed the wrong sum"
}

# through_pkg_config PACKAGE COMPILER ARGUMENT...
through_pkg_config() {
  local flags
  # shellcheck disable=SC2162 # pkg-config escapes spaces
  read -a flags < <(pkg-config --cflags --libs "$1")
  "${@:2}" -Wall -Wextra -Wpedantic -Werror "${flags[@]}" -o "$SCRATCH/program"
  expect_sum "$SCRATCH/program"
}

# through_cmake COMPONENT...
through_cmake() {
  local IFS=';' name
  quietly cmake -S "$CONSUMER" -B "$SCRATCH/cmake" -DFERRY_COMPONENTS="$*" \
    -DMPI_C_COMPILER="$(configured MPICC)"
  quietly cmake --build "$SCRATCH/cmake" --parallel "$(nproc)"
  for name in c cxx "$@"; do expect_sum "$SCRATCH/cmake/in-$name"; done
}
