#!/usr/bin/env bash
# usage: hack/fuzz.sh LENGTH
# Runs every fuzz test for that long, as 5m or 30000x. Go saves an input that fails in the package's testdata, where it stays a test.
set -euo pipefail
grep -r --include='*_test.go' -o '^func Fuzz[A-Za-z0-9_]*' internal node-agent pkg | while IFS=: read -r file declaration; do
  # Unlimited, shrinking each new input would take most of a short run.
  go test "./$(dirname "$file")" -run '^$' -fuzz "^${declaration#func }\$" -fuzztime "$1" -fuzzminimizetime 20x
done
