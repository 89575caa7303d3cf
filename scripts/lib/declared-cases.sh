# shellcheck shell=bash disable=SC2154
# Cases that come from what a test program lists, so that a new test cannot be left out.

# take_listing GROUP PROGRAM OPTION: puts the lines that it prints in the array `listed`. A program
# that lists nothing is a failed case named GROUP, unless $TARGETS has left it out of the build.
take_listing() {
  listed=()
  [[ -e $2 || -z ${TARGETS:-} ]] || return 0
  if run_limited 60 "${@:2}" && [[ -s $CASE_LOG ]]; then
    mapfile -t listed <"$CASE_LOG"
  else
    fail "$1" "cannot list its tests" "${@:2}"
  fi
}

# suite_cases GROUP PROGRAM: a case for each suite of a GoogleTest program.
suite_cases() {
  local listed line
  take_listing "$1" "$2" --gtest_list_tests
  for line in "${listed[@]}"; do
    [[ $line =~ ^([^ ]+)\.($| ) ]] || continue
    check "$1/${BASH_REMATCH[1]}" "$2" "--gtest_filter=${BASH_REMATCH[1]}.*"
  done
}

# each_declared_job GROUP PROGRAM FUNCTION: calls FUNCTION TEST RANKS TRANSPORT VERDICT for each job
# that the program declares. See tests/ranks/lifecycle/declaration.hpp.
each_declared_job() {
  local listed line test ranks transports verdict transport
  take_listing "$1" "$2" --list-jobs
  for line in "${listed[@]}"; do
    read -r test ranks transports verdict <<<"$line"
    if [[ ! $ranks =~ ^[1-9][0-9]*$ || $verdict != @(exit-status|each-rank) ]]; then
      fail "$1/$test" "has a bad declaration: $line" "$2" --list-jobs
      continue
    fi
    for transport in ${transports//,/ }; do "$3" "$test" "$ranks" "$transport" "$verdict"; done
  done
}

# job_cases GROUP PROGRAM [PATTERN]: a job on this host for each test and transport, or for those
# whose TRANSPORT/TEST matches PATTERN, an extended regular expression.
job_cases() {
  local group=$1 program=$2 wanted=${3:-.} found=false
  each_declared_job "$group" "$program" job_case
  $found || [[ -z ${3:-} ]] || record FAIL "$group" "no test matches $3"
}

job_case() {
  local launcher=$LAUNCH
  [[ $3/$1 =~ $wanted ]] || return 0
  found=true
  if [[ $4 == each-rank ]]; then launcher=$ROOT/tests/rigs/survivors; fi
  check "$group/$3/$1" "FERRY_TRANSPORT=$3" "$launcher" -n "$2" "$program" "--gtest_filter=$1"
}
