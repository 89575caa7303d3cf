# shellcheck shell=bash
# Runs test cases, one line each, and counts them.
#
# A caller steers `check` with these variables, usually as locals:
#   filter       an extended regular expression; cases whose names do not match are left out
#   listing      whether to print the names of cases, and run none
#   label        goes before each name
#   limit        seconds that a case may take
#   deadline     a value of $SECONDS that no case may outlast
#   skip_reason  if not empty, cases are skipped
#   timed        whether a case's line gives its duration
#   transcript   a file that gets a copy of what is printed

source "$ROOT/scripts/lib/googletest.sh"

filter='' listing=false label='' limit=180 deadline='' skip_reason='' timed=true transcript=/dev/null
CASE_LOG=$SCRATCH/case.log

# A script that another one calls adds to its caller's tally, and leaves the total to it.
if [[ ${TEST_TALLY:-} ]]; then owns_tally=false; else owns_tally=true TEST_TALLY=$SCRATCH/tally; fi
export TEST_TALLY UCX_NET_DEVICES=lo OMPI_MCA_btl=^tcp
# The runner reads GoogleTest's output, so that must have its usual form.
export GTEST_COLOR=no GTEST_BRIEF=0
touch "$TEST_TALLY"

running_case=
stop_running_case() { [[ -z $running_case ]] || { kill "$running_case" && wait "$running_case"; }; }
at_exit stop_running_case

# record ok|FAIL|skip NAME NOTE
record() {
  printf '%-4s  %s%s\n' "$1" "$label$2" "${3:+ ($3)}" | tee -a "$transcript"
  echo "$1 $label$2" >>"$TEST_TALLY"
}

# take_filter [--list] [FILTER]: for what is left of a script's arguments.
take_filter() {
  if [[ ${1:-} == --list ]]; then listing=true && shift; fi
  case $#:${1:-} in
    1:-h | 1:--help) usage 0 ;;
    1:-*) usage 2 ;;
    0:* | 1:*) filter=${1:-} ;;
    *) usage 2 ;;
  esac
}

selected() { [[ -z $filter || $label$1 =~ $filter ]]; }

# run_limited SECONDS [VARIABLE=VALUE...] COMMAND...: in the background, so that Ctrl-C acts at once.
run_limited() {
  local status=0
  timeout --kill-after=5 "$1" env "${@:2}" &>"$CASE_LOG" </dev/null &
  running_case=$!
  wait "$running_case" 2>/dev/null || status=$?
  running_case=
  return "$status"
}

# The log, less GoogleTest's lines about tests that passed.
telling_lines() {
  sed -E '/^\[ RUN +\]/{N;/\n\[ +OK \]/d}; /^(\[-+\].*)?$/d' "$CASE_LOG" | tail -n 200
}

# fail NAME NOTE COMMAND...
fail() {
  record FAIL "$1" "$2"
  { echo "\$ ${*:3}" && telling_lines; } | sed 's/^/    | /' | tee -a "$transcript"
}

# check NAME [VARIABLE=VALUE...] COMMAND...
# Exit status 0 passes. Status 77, or a last line `PROGRAM: skipped, ...`, skips for that line's reason.
# A GoogleTest program must also show that it ran tests.
check() {
  local name=$1 start=$SECONDS allowed=$limit status=0 took='' last_line outcome note
  shift
  : >"$CASE_LOG"
  selected "$name" || return 0
  if $listing; then
    echo "$label$name" | tee -a "$TEST_TALLY"
    return
  fi
  if [[ $deadline ]] && ((deadline - start < allowed)); then allowed=$((deadline - start)); fi
  if [[ $skip_reason ]] || ((allowed <= 0)); then
    record skip "$name" "${skip_reason:-out of time}"
    return
  fi
  run_limited "$allowed" "$@" || status=$?
  if $timed; then took="$((SECONDS - start)) s"; fi
  last_line=$(tail -n 1 "$CASE_LOG" | tr -d '\0')
  if ((status == 77)); then
    record skip "$name" "${last_line#*: skipped, }"
  elif ((status == 0)); then
    read -r outcome note < <(googletest_outcome "$CASE_LOG" "$@")
    if [[ $outcome == ok && $last_line == *': skipped, '* ]]; then
      outcome=skip note=${last_line#*: skipped, }
    fi
    case $outcome in
      ok) record ok "$name" "$took${took:+${note:+, }}$note" ;;
      skip) record skip "$name" "$note" ;;
      *) fail "$name" "$note" "$@" ;;
    esac
  elif ((SECONDS - start >= allowed)); then
    fail "$name" "still running after $allowed s" "$@"
  else
    fail "$name" "exit status $status" "$@"
  fi
}

# plugged_in_cases NAME: sources each tests/*/NAME, in a function so that `local` works there.
plugged_in_cases() {
  local file
  for file in "$ROOT"/tests/*/"$1"; do
    if [[ -e $file ]]; then source_cases "$file"; fi
  done
}

source_cases() {
  local limit=$limit skip_reason=$skip_reason
  # shellcheck source=/dev/null
  source "$1"
}

count() { grep -c "^$1 " "$TEST_TALLY" || true; }

# Prints the total, and fails if a case failed or none was chosen.
finish() {
  $owns_tally || return 0
  [[ -s $TEST_TALLY ]] || die "no case matches '$filter'"
  if ! $listing; then
    echo
    grep '^FAIL ' "$TEST_TALLY" || true
    echo "$(count ok) passed, $(count FAIL) failed, $(count skip) skipped"
  fi
  (($(count FAIL) == 0))
}
