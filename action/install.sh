#!/usr/bin/env bash
# Puts plimsoll on the job's PATH: from a release archive whose checksum is given, or else built from this source.
set -euo pipefail

fail() {
  echo "::error title=plimsoll::$1"
  exit 2
}

folder=$(mktemp -d "$RUNNER_TEMP/plimsoll-XXXXXX")
if [ -z "$ARCHIVE" ]; then
  command -v cargo >/dev/null || fail "building needs Rust; install it first, or pass archive and sha256"
  cargo install --locked --path "$GITHUB_ACTION_PATH" --root "$folder" --target-dir "$RUNNER_TEMP/plimsoll-build"
else
  [ -n "$SHA256" ] || fail "archive needs its sha256"
  case $ARCHIVE in
  https://*) curl --fail --silent --show-error --location --proto =https --max-time 300 --retry 3 -o "$folder/archive" "$ARCHIVE" ;;
  *) cp -- "$ARCHIVE" "$folder/archive" ;;
  esac
  if command -v sha256sum >/dev/null; then sum=(sha256sum); else sum=(shasum -a 256); fi
  found=$("${sum[@]}" <"$folder/archive" | cut -d ' ' -f 1)
  [ "$found" = "$(tr A-F a-f <<<"$SHA256")" ] || fail "the archive's sha256 is $found, which is not the one given"
  tar -xf "$folder/archive" -C "$folder"
fi
program=$(find "$folder" -type f -name plimsoll -perm -u+x | head -n 1)
[ -n "$program" ] || fail "the archive holds no plimsoll program"
dirname "$program" >>"$GITHUB_PATH"
