# shellcheck shell=bash disable=SC2034
# Installs packages: Debian's where this user may, and conda-forge's into a cache folder.

CACHE=${XDG_CACHE_HOME:-~/.cache}/ferry
LINT_COMMANDS=(clang-format=clang-format clang-tidy=clang-tidy shellcheck=shellcheck mandoc=mandoc)
CONDA_HINT="Get micromamba, one file that needs no root (search for 'micromamba installation'),
or mamba or conda; put it on PATH and run this again."

as_root() { if ((EUID == 0)); then "$@"; else sudo -n "$@"; fi; }

can_use_apt() { have apt-get && as_root true 2>/dev/null; }

apt_install() {
  say "Installing Debian's packages: $*"
  # One unreachable source fails the update, though the others may serve.
  quietly as_root apt-get update || true
  quietly as_root env DEBIAN_FRONTEND=noninteractive apt-get install -y --no-install-recommends \
    -o DPkg::Lock::Timeout=120 "$@"
}

conda_program() {
  local program
  for program in micromamba "${MAMBA_EXE:-mamba}" "${CONDA_EXE:-conda}"; do
    command -v "$program" && return
  done
}

# conda_install PREFIX PACKAGE...
conda_install() {
  local prefix=$1 conda verb=create
  shift
  conda=$(conda_program) || return
  if [[ -d $prefix/conda-meta ]]; then verb=install; fi
  say "Installing conda-forge's packages into $prefix: $*"
  quietly "$conda" "$verb" --yes --prefix "$prefix" --override-channels --channel conda-forge "$@"
}

# need_commands COMMAND=DEBIAN_PACKAGE...: installs those that are missing, if this user may.
need_commands() {
  local pair packages=()
  for pair in "$@"; do have "${pair%=*}" || packages+=("${pair#*=}"); done
  ((${#packages[@]} == 0)) || ! can_use_apt || apt_install "${packages[@]}"
}
