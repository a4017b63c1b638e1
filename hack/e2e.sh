#!/usr/bin/env bash
# usage: hack/e2e.sh PATTERN LAB-COMMAND...
# Runs the stories that match PATTERN, each in the kind of lab that it needs. A lab with no story is not started.
set -euo pipefail
pattern=$1
shift
lab=("$@")
ipv6='^TestLongIPv6Host'
four='^TestLongFourMachines'
member='^TestLongMember'
same='^TestLongSameRanges'
soak='^TestLongSoak'
bare='^TestLongBare'

# As for go test, what follows a slash chooses among a story's steps.
story=${pattern%%/*}
steps=${pattern#"$story"}
stories=$(bin/e2e.test -test.list "${story:-.}")
if [ -z "$stories" ]; then
  echo "No story matches $pattern. List them with: bin/e2e.test -test.list ." >&2
  exit 2
fi

status=0
# usage: run STORIES LAB-FLAGS...
run() {
  local names=${1//$'\n'/|}
  shift
  [ -n "$names" ] || return 0
  # Only slow stories need the extra images, which take minutes to build.
  [[ $names != *TestLong* || $names =~ $bare ]] || set -- "$@" --extra-images
  "${lab[@]}" "$@" -- bin/e2e.test -test.v -test.timeout 4h -test.run "^($names)\$$steps" || status=$?
  # An interrupt ends the whole run.
  [ "$status" -lt 128 ] || exit "$status"
}
run "$(grep -v -e "$ipv6" -e "$four" -e "$member" -e "$same" -e "$soak" -e "$bare" <<<"$stories")" --extra-versions 1.31.4,1.32.3,1.33.4
run "$(grep "$four" <<<"$stories")" --machines 4
run "$(grep "$member" <<<"$stories")" --member
run "$(grep "$same" <<<"$stories")" --member --same-ranges
run "$(grep "$soak" <<<"$stories")"
run "$(grep "$ipv6" <<<"$stories")" --ip-family ipv6

# Each of these installs Kubenest itself, from a directory outside the checkout.
KUBENEST_DOWNLOADS=$(mktemp -d)
export KUBENEST_DOWNLOADS
trap 'rm -rf "$KUBENEST_DOWNLOADS"' EXIT
for story in $(grep "$bare" <<<"$stories"); do
  mkdir "$KUBENEST_DOWNLOADS/$story"
  hack/e2e-downloads.sh "$story" "$KUBENEST_DOWNLOADS/$story"
  run "$story" --bare
done
exit "$status"
