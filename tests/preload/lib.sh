# shellcheck shell=bash disable=SC2034
# What the scripts that test libferry_mpi.so share.
source "$(dirname "${BASH_SOURCE[0]}")/../../scripts/lib/common.sh"

LIBRARY=$BUILT/lib/libferry_mpi.so
PRELOADED=(env "LD_PRELOAD=$LIBRARY")
OUTPUT=$SCRATCH/output
export FERRY_MPI_REPORT=on
# A preloaded library comes before the sanitizer's.
export ASAN_OPTIONS=${ASAN_OPTIONS:+$ASAN_OPTIONS:}verify_asan_link_order=0

run_job() { "$LAUNCH" "$@" 2>&1 | tee "$OUTPUT"; }

# expect_lines COUNT PATTERN
expect_lines() {
  (($(grep -cE "$2" "$OUTPUT") == $1)) || die "the output should match '$2' in $1 lines"
}

# collectives_by Ferry|MPI: how many blocking collectives the report has under that name.
collectives_by() {
  awk -v by="$1" '$1 == "ferry:" && $2 ~ /^MPI_/ && $3 == by && $NF != "-" { calls += $4 } END { print calls + 0 }' "$OUTPUT"
}
