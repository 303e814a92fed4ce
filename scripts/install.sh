# Sourced by the other scripts: installs the programs that a machine lacks.
# shellcheck shell=bash

cache=${MILLRACE_CACHE:-${XDG_CACHE_HOME:-$HOME/.cache}/millrace}

say() { printf '%s\n' "$*" >&2; }

fail() {
	say "$*"
	exit 1
}

have() { command -v "$1" >/dev/null 2>&1; }

# apt_install PACKAGE... works as root, or where sudo asks for no password.
apt_install() {
	have apt-get || return 1
	local as_root=(env DEBIAN_FRONTEND=noninteractive)
	if [ "$(id -u)" != 0 ]; then
		sudo -n true 2>/dev/null || return 1
		as_root=(sudo -n "${as_root[@]}")
	fi
	say "Installing $* with apt-get"
	"${as_root[@]}" apt-get update -qq >&2 || true
	"${as_root[@]}" apt-get install -y -qq --no-install-recommends "$@" >&2
}

# conda_install FOLDER PACKAGE... installs from conda-forge.
conda_install() {
	have micromamba || return 1
	local folder=$1
	shift
	say "Installing $* into $folder"
	micromamba create -y -q -r "$cache/conda" -p "$folder" --override-channels -c conda-forge "$@" >&2
}
