# shellcheck shell=bash
# The tools that lint Python, and the Python that draws.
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

# Prints the first Python 3.10 or later that has matplotlib.
find_matplotlib() {
  local python
  for python in python3 /usr/bin/python3 "$CACHE/matplotlib/bin/python"; do
    "$python" -c 'import sys, matplotlib; sys.exit(sys.version_info < (3, 10))' 2>/dev/null &&
      echo "$python" && return
  done
}

# As find_matplotlib, after installing Debian's or conda-forge's if there is none.
python_with_matplotlib() {
  find_matplotlib ||
    { can_use_apt && apt_install python3-matplotlib && find_matplotlib; } ||
    { conda_install "$CACHE/matplotlib" matplotlib-base && find_matplotlib; }
}
