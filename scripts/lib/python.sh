# shellcheck shell=bash
# The tools that lint Python.
source "$ROOT/scripts/lib/packages.sh"

# need_python_tool NAME VERSION: puts it on PATH, from PyPI into the cache folder if it is missing.
need_python_tool() {
  local home=$CACHE/$1-$2
  have "$1" && return
  if [[ ! -x $home/bin/$1 ]]; then
    say "Installing $1 $2 into $home"
    python3 -m venv "$home" &>/dev/null ||
      { can_use_apt && apt_install python3-venv && quietly python3 -m venv "$home"; } || return
    quietly "$home/bin/pip" install "$1==$2.*" || return
  fi
  PATH=$PATH:$home/bin
}
