# shellcheck shell=bash disable=SC2034
# What every script starts from: strict mode, the top folder, the build folder and messages.
set -euo pipefail

ROOT=$(cd "$(dirname "${BASH_SOURCE[0]}")/../.." && pwd)
LAUNCH=$ROOT/scripts/launch
export UNITY=${UNITY-1}

# use_build FOLDER: BUILD is as make takes it, and BUILT is absolute.
use_build() {
  export BUILD=$1
  [[ $BUILD == /* ]] && BUILT=$BUILD || BUILT=$ROOT/$BUILD
  TESTS=$BUILT/tests
}
use_build "${BUILD:-build}"

say() { printf '==> %s\n' "$*" >&2; }

die() {
  printf '%s: %s\n' "${0##*/}" "$*" >&2
  exit 1
}

have() { command -v "$1" >/dev/null; }

# Prints the comment at the top of the running script, and exits with STATUS.
usage() {
  sed -n '1d; /^#/!q; s/^# \{0,1\}//p' "$0" >&"$(($1 == 0 ? 1 : 2))"
  exit "$1"
}

# Ends a test program in the way that the runner counts as skipped.
cannot_run() {
  echo "$*"
  exit 77
}

# Prints what configure found for NAME.
configured() { sed -n "s/^$1 = *//p" "$BUILT/config.mk" 2>/dev/null || true; }

find_launcher() {
  local launcher=${LAUNCHER:-$(configured MPIEXEC)}
  command -v "${launcher:=mpiexec}" || die "cannot find $launcher; set LAUNCHER"
}

# Goes before a rank's command where the others must outlive it. A launcher ends the job at the
# first bad exit status, and Hydra sends survivors SIGUSR1.
SURVIVING=(sh -c 'trap "" USR1; "$@"; exit 0' sh)

# declared_functions PREFIX: those whose declarations in the C headers begin so, sorted.
declared_functions() {
  grep -rhzoP --include='*.h' "(?m)^$1\s[^(]*?\K\w+(?=\()" "$ROOT/include" | tr '\0' '\n' | sort
}

exported_functions() { declared_functions FERRY_API; }

# Runs a command, and shows its output only if it fails.
quietly() {
  local output
  output=$("$@" 2>&1 </dev/null) && return
  printf '%s\n' "$output" >&2
  return 1
}

# at_exit COMMAND...: runs when the script ends, latest first.
exit_actions=()
at_exit() { exit_actions=("$(printf '%q ' "$@")" "${exit_actions[@]}"); }
run_exit_actions() {
  local action
  for action in "${exit_actions[@]}"; do eval "$action" || true; done
}
trap run_exit_actions EXIT
trap 'exit 130' INT
trap 'exit 143' TERM

SCRATCH=$(mktemp -d "${TMPDIR:-/tmp}/ferry.XXXXXX")
at_exit rm -rf "$SCRATCH"
