#!/usr/bin/env bash
# Runs a command beside throwaway database servers, which it finds or installs.
#
#   scripts/with-servers.sh [--bench | --newest] COMMAND [ARG...]
#
# The servers are PostgreSQL and MariaDB or, with --newest, PostgreSQL 18 and MySQL 9 from conda-forge.
# MinIO stands in for S3.
# With --bench the servers are durable and have the memory that a real one would.
# Each kind of server has one start_ function, which exports its variables and calls at_exit.
set -euo pipefail
# shellcheck source=scripts/install.sh
. "$(dirname "${BASH_SOURCE[0]}")/install.sh"

bench=false newest=false
case ${1:-} in
--bench) bench=true && shift ;;
--newest) newest=true && shift ;;
esac
[ $# -gt 0 ] || fail "usage: $0 [--bench | --newest] COMMAND [ARG...]"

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

# PostgreSQL refuses to run as root.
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

# conda_postgres NAME PACKAGE installs a server where its user can run it, and prints its programs' folder.
conda_postgres() {
	local folder=$cache/$1
	# Root's cache is usually closed to the user that the servers run as.
	mkdir -p "$cache"
	as_server test -x "$cache" || folder=$work/$1
	[ -x "$folder/bin/postgres" ] || conda_install "$folder" "$2" || return 1
	echo "$folder/bin"
}

install_postgres() {
	{ apt_install postgresql && find_postgres; } || conda_postgres postgresql postgresql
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
	if $newest; then
		bin=$(conda_postgres postgresql-18 postgresql=18) || fail "PostgreSQL 18 could not be installed. It needs micromamba."
	else
		bin=$(find_postgres || install_postgres) ||
			fail "PostgreSQL 14 or later was not found and could not be installed. Install it (apt-get install postgresql, brew install postgresql@17), or put its programs on PATH."
	fi
	init_postgres "$bin" "$work/postgres1"
	as_server cp -Rp "$work/postgres1" "$work/postgres2"
	run_postgres "$bin" "$work/postgres1" MILLRACE_TEST_POSTGRES
	run_postgres "$bin" "$work/postgres2" MILLRACE_TEST_POSTGRES_2
	if $bench; then
		export MILLRACE_TEST_PSQL=$bin/psql
	fi
}

# find_mariadb puts a whole server on PATH.
find_mariadb() {
	PATH=$PATH:/usr/sbin:/usr/libexec:/opt/homebrew/opt/mariadb/bin:/usr/local/opt/mariadb/bin
	have mariadbd && have mariadb-install-db && have mariadb
}

stop_process() {
	kill -KILL "$1"
	wait "$1"
}

# run_mysql COMMAND... starts MariaDB or MySQL on the folder mysql, in a time zone other than UTC.
run_mysql() {
	local port pid options=(--bind-address=127.0.0.1 --socket="$work/mysql/socket" --max-connections=300 --default-time-zone=+05:45 --skip-log-bin)
	if $bench; then
		options+=(--innodb-buffer-pool-size=1G --innodb-log-file-size=512M)
	else
		options+=(--innodb-flush-log-at-trx-commit=0 --innodb-doublewrite=0)
	fi
	for _ in 1 2 3 4 5 6 7 8; do
		port=$(some_port)
		"$@" "${options[@]}" --port="$port" >"$work/mysql.log" 2>&1 </dev/null &
		pid=$!
		while kill -0 "$pid" 2>/dev/null; do
			if grep -qs "ready for connections" "$work/mysql.log"; then
				at_exit stop_process "$pid"
				export MILLRACE_TEST_MYSQL=mysql://root@127.0.0.1:$port/
				return
			fi
			sleep 0.1
		done
	done
	tail -n 20 "$work/mysql.log" >&2
	fail "$1 did not start"
}

# init_mysql COMMAND... makes a server's folder.
init_mysql() {
	"$@" >"$work/mysql-init.log" 2>&1 && return
	cat "$work/mysql-init.log" >&2
	fail "$1 failed"
}

start_mariadb() {
	local own=(--no-defaults --user="$(id -un)" --datadir="$work/mysql")
	find_mariadb || { apt_install mariadb-server && find_mariadb; } ||
		fail "MariaDB was not found and could not be installed. Install it (apt-get install mariadb-server, brew install mariadb), or put its programs on PATH."
	init_mysql mariadb-install-db "${own[@]}" --auth-root-authentication-method=normal --skip-test-db
	run_mysql mariadbd "${own[@]}"
	if $bench; then
		MILLRACE_TEST_MARIADB=$(command -v mariadb)
		export MILLRACE_TEST_MARIADB
	fi
}

start_mysql() {
	local server=("$cache/mysql-9/bin/mysqld" --no-defaults --user="$(id -un)" --datadir="$work/mysql")
	[ -x "${server[0]}" ] || conda_install "$cache/mysql-9" mysql-server=9 || fail "MySQL 9 could not be installed. It needs micromamba."
	init_mysql "${server[@]}" --initialize-insecure
	run_mysql "${server[@]}" --mysqlx=OFF --local-infile
}

# MinIO gets no settings from the user's environment, and is told not to look for updates.
start_minio() {
	local program=$cache/minio/bin/minio port pid password=throwaway-$RANDOM$RANDOM
	[ -x "$program" ] || program=$(command -v minio) || { program=$cache/minio/bin/minio && conda_install "$cache/minio" minio-server; } ||
		fail "MinIO was not found and could not be installed. Install micromamba, or put minio on PATH."
	for _ in 1 2 3 4 5 6 7 8; do
		port=$(some_port)
		env -i HOME="$work" PATH="$PATH" MINIO_UPDATE=off MINIO_BROWSER=off MINIO_ROOT_USER=millrace MINIO_ROOT_PASSWORD="$password" \
			"$program" server --address "127.0.0.1:$port" --certs-dir "$work/minio-certs" "$work/minio" >"$work/minio.log" 2>&1 </dev/null &
		pid=$!
		while kill -0 "$pid" 2>/dev/null; do
			if grep -qs "^API: " "$work/minio.log"; then
				at_exit stop_process "$pid"
				export MILLRACE_TEST_S3=http://millrace:$password@127.0.0.1:$port AWS_EC2_METADATA_DISABLED=true
				return
			fi
			sleep 0.1
		done
	done
	tail -n 20 "$work/minio.log" >&2
	fail "MinIO did not start"
}

start_postgres
if ! $bench; then start_minio; fi
if $newest; then start_mysql; else start_mariadb; fi

"$@"
