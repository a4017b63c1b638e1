#!/usr/bin/env bash
# usage: hack/e2e-downloads.sh STORY DIR
# Fills DIR with what the user in a story on a bare lab has fetched. That cannot happen in the lab, whose network has no way out.
set -euo pipefail
story=$1 dir=$2

# Two releases, so that the story can upgrade, and stock Helm. Without -trimpath the programs share the cache of `make build`.
releases() {
  for version in v0.0.1 v0.0.2; do
    make --no-print-directory release VERSION="$version" DIST="$dir/$version" PLATFORMS="linux/$(go env GOARCH)" TRIMPATH=false
  done
  make --no-print-directory bin/helm
  cp bin/helm "$dir"
}

# `go install` by the module's public name, which git is told to find in a repository made of the checkout as it is now.
go_install() {
  local module=github.com/kubenest-io/kubenest repository=$dir/kubenest.git
  git init --quiet --bare --initial-branch main "$repository"
  git --git-dir "$repository" --work-tree . add --all
  git --git-dir "$repository" --work-tree . -c user.name=lab -c user.email=lab@lab.test -c commit.gpgSign=false commit --quiet --no-verify --message 'The checkout'
  cd "$dir"
  GIT_CONFIG_COUNT=1 GIT_CONFIG_KEY_0="url.file://$repository.insteadOf" GIT_CONFIG_VALUE_0="https://$module" GOPRIVATE=$module GOBIN=$dir CGO_ENABLED=0 \
    go install "$module/cmd/...@main" "$module/node-agent@main" "$module/hack/image@main"
}

case $story in
  TestLongBareRelease) releases ;;
  TestLongBareGoInstall) go_install ;;
  *) echo "$0 knows no story $story." >&2; exit 2 ;;
esac
