#!/usr/bin/env bash
# Usage: verify-generated.sh DIR... Fails if `make generate` changes anything in them.
set -euo pipefail
digests() { find "$@" -type f -print0 | sort -z | xargs -0 cksum; }

before=$(digests "$@")
make --no-print-directory generate
if ! changed=$(diff <(echo "$before") <(digests "$@")); then
  printf 'Generated files were out of date. They are current now; commit them.\n%s\n' "$changed" >&2
  exit 1
fi
