#!/usr/bin/env bash
# Runs a command beside throwaway database servers, which it finds or installs.
#
#   scripts/with-servers.sh [--bench] COMMAND [ARG...]
#
# With --bench the servers are durable and have the memory that a real one would.
# Each kind of server has one start_ function, which exports its variables and calls at_exit.
set -euo pipefail
# shellcheck source=scripts/install.sh
. "$(dirname "${BASH_SOURCE[0]}")/install.sh"

bench=false
if [ "${1:-}" = --bench ]; then
	bench=true
	shift
fi
[ $# -gt 0 ] || fail "usage: $0 [--bench] COMMAND [ARG...]"

work=$(mktemp -d "${TMPDIR:-/tmp}/millrace-servers.XXXXXX")
stops=""

# at_exit COMMAND... runs a command when the script ends, however it ends.
at_exit() { stops="$(printf '%q ' "$@") >/dev/null 2>&1 || true; $stops"; }

finish() {
	trap '' INT TERM HUP
	eval "$stops"
	rm -rf "$work"
}
trap finish EXIT
trap 'exit 129' HUP
trap 'exit 130' INT
trap 'exit 143' TERM

# Servers refuse to run as root.
if [ "$(id -u)" = 0 ]; then
	chown nobody "$work"
fi

# as_server COMMAND... runs a command as the owner of the servers' folders.
as_server() (
	cd "$work"
	if [ "$(id -u)" != 0 ]; then
		exec "$@"
	elif have setpriv; then
		exec setpriv --reuid="$(id -u nobody)" --regid="$(id -g nobody)" --clear-groups "$@"
	fi
	exec sudo -u nobody "$@"
)

# A port below those that systems give to outgoing connections. Starting on it shows whether it is free.
some_port() { echo $((15000 + RANDOM % 15000)); }

# find_postgres prints a folder that holds the whole of a server. A wrapper
# or a client-only install has some of the names, so each program is tried.
find_postgres() {
	local folder program
	while IFS= read -r folder; do
		for program in postgres initdb pg_ctl psql; do
			case $(as_server "$folder/$program" --version 2>/dev/null </dev/null) in
			"$program (PostgreSQL) "1[4-9]* | "$program (PostgreSQL) "[2-9][0-9]*) ;;
			*) continue 2 ;;
			esac
		done
		echo "$folder"
		return
	done < <(
		pg_config --bindir 2>/dev/null || true
		printf '%s\n' /usr/lib/postgresql/*/bin /usr/pgsql-*/bin {/opt/homebrew,/usr/local}/opt/postgresql*/bin | sort -r
		echo "$PATH" | tr : '\n'
		echo "$cache/postgresql/bin"
		echo "$work/postgresql/bin"
	)
	return 1
}

install_postgres() {
	local folder=$cache/postgresql
	if apt_install postgresql && find_postgres >/dev/null; then
		return
	fi
	# Root's cache is usually closed to the user that the servers run as.
	mkdir -p "$cache"
	as_server test -x "$cache" || folder=$work/postgresql
	conda_install "$folder" postgresql
}

# The default collation is not C, and the time zone not UTC, so that tests notice code that leans on either.
init_postgres() {
	local bin=$1 data=$2 locale
	for locale in "--locale=en_US.UTF-8" "--locale=C --locale-provider=icu --icu-locale=en-US" "--locale=C"; do
		# shellcheck disable=SC2086
		if as_server env LC_ALL=C "$bin/initdb" -D "$data" -U postgres -A trust -E UTF8 --no-sync --lc-messages=C $locale >"$work/initdb.log" 2>&1; then
			return
		fi
	done
	cat "$work/initdb.log" >&2
	fail "initdb failed"
}

# run_postgres BIN DATA VARIABLE starts one server, and exports its URL as VARIABLE.
run_postgres() {
	local bin=$1 data=$2 port
	cat >>"$data/postgresql.conf" <<-CONF
		listen_addresses = '127.0.0.1'
		unix_socket_directories = ''
		max_connections = 300
		timezone = '<+0545>-05:45'
	CONF
	if $bench; then
		printf '%s\n' "shared_buffers = 1GB" "max_wal_size = 8GB"
	else
		printf '%s\n' "fsync = off" "full_page_writes = off"
	fi >>"$data/postgresql.conf"
	at_exit as_server "$bin/pg_ctl" -D "$data" -m immediate -w stop
	for _ in 1 2 3 4 5 6 7 8; do
		port=$(some_port)
		if as_server env LC_ALL=C "$bin/pg_ctl" -D "$data" -l "$data/log" -o "-p $port" -w start >/dev/null 2>&1; then
			export "$3=postgres://postgres@127.0.0.1:$port/postgres"
			return
		fi
	done
	tail -n 20 "$data/log" >&2
	fail "PostgreSQL did not start"
}

start_postgres() {
	local bin
	bin=$(find_postgres) || { install_postgres && bin=$(find_postgres); } ||
		fail "PostgreSQL 14 or later was not found and could not be installed. Install it (apt-get install postgresql, brew install postgresql@17), or put its programs on PATH."
	init_postgres "$bin" "$work/postgres1"
	as_server cp -Rp "$work/postgres1" "$work/postgres2"
	run_postgres "$bin" "$work/postgres1" MILLRACE_TEST_POSTGRES
	run_postgres "$bin" "$work/postgres2" MILLRACE_TEST_POSTGRES_2
	if $bench; then
		export MILLRACE_TEST_PSQL=$bin/psql
	fi
}

start_postgres

"$@"
