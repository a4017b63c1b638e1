#!/usr/bin/env bash
# Usage: get-golangci-lint.sh VERSION LINK. Installs that version into the user's cache, and links to it.
set -euo pipefail
version=$1 link=$2
prefix=${XDG_CACHE_HOME:-$HOME/.cache}/kubenest-tools/golangci-lint-$version
program=$prefix/bin/golangci-lint

if [ ! -x "$program" ]; then
  echo "Getting golangci-lint $version" >&2
  # A finished build takes seconds, and compiling it minutes.
  if ! { command -v micromamba >/dev/null && micromamba create -y -q -p "$prefix" -c conda-forge "golangci-lint=$version"; }; then
    GOBIN=$prefix/bin go install "github.com/golangci/golangci-lint/v2/cmd/golangci-lint@v$version"
  fi
fi
mkdir -p "$(dirname "$link")"
ln -sf "$program" "$link"
