# shellcheck shell=bash
# What the rigs that need namespaces share.
source "$(dirname "${BASH_SOURCE[0]}")/../../scripts/lib/common.sh"
PATH=$PATH:/usr/sbin:/sbin

require() {
  local program
  for program in "$@"; do have "$program" || cannot_run "needs $program"; done
}

# isolate ARGUMENT...: runs this script again with its own network, mounts, hostname and
# processes. Nothing in there reaches the machine's network or outlives the script.
isolate() {
  local unshare=(unshare --net --mount --uts --pid --fork --kill-child --mount-proc)
  if (($$ == 1)) && [[ ${RIG_IS_ISOLATED:-} ]]; then
    ip link set lo up
    return
  fi
  require unshare
  "${unshare[@]}" true 2>/dev/null || cannot_run "needs root, to make namespaces"
  require ip
  run_exit_actions
  RIG_IS_ISOLATED=yes exec "${unshare[@]}" "$0" "$@"
}

# replace_etc_hosts LINE...
replace_etc_hosts() {
  printf '%s\n' "127.0.0.1 localhost" "$@" >"$SCRATCH/hosts"
  mount --bind "$SCRATCH/hosts" /etc/hosts
  at_exit umount /etc/hosts
}

stop() { kill "$1" 2>/dev/null && wait "$1"; }

# start COMMAND...: runs it in the background until this script ends.
start() {
  "$@" &
  at_exit stop $!
}

# Runs a command in such a way that a signal to this script stops it.
supervise() {
  start "$@"
  wait $!
}
