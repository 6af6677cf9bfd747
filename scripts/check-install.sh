#!/usr/bin/env bash
# Checks that `cargo install` gives a binary that runs outside the checkout: from the package, and from a git URL.
set -euo pipefail
cd "$(dirname "$0")/.."

name=proxmox-node-webhook
cargo=${CARGO:-cargo}
checkout=$PWD
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
# With the debug profile and the tests' target directory, the dependencies are mostly built already.
target=$("$cargo" metadata --format-version 1 --no-deps | sed 's/.*"target_directory":"\([^"]*\)".*/\1/')
version=$("$cargo" pkgid | sed 's/.*[#@]//')

# install_and_run LABEL SOURCE...
install_and_run() {
  local root=$work/$1 printed
  CARGO_INCREMENTAL=0 "$cargo" install --quiet --locked --debug --target-dir "$target" --root "$root" "${@:2}"
  printed=$("$root/bin/$name" --version)
  if [ "$printed" != "$name $version" ]; then
    echo "the binary from $1 printed '$printed', not '$name $version'" >&2
    exit 1
  fi
  echo "installed from $1: $printed"
}

"$cargo" package --quiet --locked --no-verify --allow-dirty
cd "$work"
# With the archive's fixed dates, Cargo would take an earlier build for this one.
tar -mxzf "$target/package/$name-$version.crate"
install_and_run package --path "$name-$version"

# A repository of the working tree, so that uncommitted changes count and a shallow clone does not matter.
git init --quiet repository
git --git-dir repository/.git --work-tree "$checkout" add --all
git -C repository -c user.name=check -c user.email=check@example.com -c commit.gpgsign=false commit --quiet --message check
install_and_run git --git "file://$work/repository"
