#!/usr/bin/env bash
# Runs golangci-lint, in the one version whose findings the project keeps at none.
set -euo pipefail
# shellcheck source=scripts/install.sh
. "$(dirname "${BASH_SOURCE[0]}")/install.sh"

version=2.12
folder=$cache/golangci-lint-$version

right_version() { [[ $("$1" version 2>/dev/null) == *"version $version."* ]]; }

# The build from conda-forge does not know its version, so the cached one is trusted by its folder.
linter=golangci-lint
if ! right_version "$linter"; then
	linter=$folder/bin/golangci-lint
	[ -x "$linter" ] ||
		conda_install "$folder" "golangci-lint=$version" ||
		GOBIN=$folder/bin go install "github.com/golangci/golangci-lint/v2/cmd/golangci-lint@v$version" ||
		fail "golangci-lint $version could not be installed. Put it on PATH."
fi
exec "$linter" "$@"
