#!/usr/bin/env bash
# usage: hack/fuzz.sh DURATION
# Runs every fuzz test for that long. Go saves an input that fails in the package's testdata, where it stays a test.
set -euo pipefail
grep -r --include='*_test.go' -o '^func Fuzz[A-Za-z]*' internal node-agent pkg | while IFS=: read -r file declaration; do
  go test "./$(dirname "$file")" -run '^$' -fuzz "^${declaration#func }\$" -fuzztime "$1"
done
