# shellcheck shell=bash
# Unpacks Debian's packages for another architecture into a folder, to cross-compile against.
source "$ROOT/scripts/lib/packages.sh"

# foreign_apt ARCHITECTURE ARGUMENT...: apt-get with this machine's sources, but with lists and a
# record of installed packages of its own. It needs no root, and the machine's apt never learns of it.
foreign_apt() {
  local state=$SCRATCH/apt-$1
  mkdir -p "$state/lists/partial" "$state/archives/partial"
  touch "$state/status"
  # The hooks that follow an update would act on the machine's own caches.
  cat >"$state/settings" <<SETTINGS
#clear APT::Update::Post-Invoke;
#clear APT::Update::Post-Invoke-Success;
#clear APT::Architectures;
APT { Architecture "$1"; Architectures { "$1"; }; Sandbox::User "$(id -un)"; };
Dir { State "$state"; State::status "$state/status"; Cache "$state"; };
SETTINGS
  quietly apt-get --config-file "$state/settings" "${@:2}"
}

# make_sysroot FOLDER ARCHITECTURE PACKAGE...: with all that they depend on, unless FOLDER has them.
make_sysroot() {
  local folder=$1 architecture=$2 archive link
  shift 2
  [[ -e $folder/packages && $(<"$folder/packages") == "$*" ]] && return
  say "Unpacking Debian's $architecture packages into $folder: $*"
  # One unreachable source fails the update, though the others may serve.
  foreign_apt "$architecture" update || true
  foreign_apt "$architecture" install -y --download-only --no-install-recommends "$@" || return
  mkdir -p "$folder"
  for archive in "$SCRATCH/apt-$architecture"/archives/*.deb; do
    dpkg-deb --extract "$archive" "$folder" || return
  done
  # An absolute link would lead to this machine's own files.
  while IFS= read -r link; do
    ln -sfnr "$folder$(readlink "$link")" "$link"
  done < <(find "$folder" -type l -lname '/*')
  echo "$*" >"$folder/packages"
}
