#!/usr/bin/env bash
# Puts a file's text in this step's one comment on the pull request, if the run is of one.
set -euo pipefail

number=$(jq --raw-output '.pull_request.number | numbers' "${GITHUB_EVENT_PATH:-/dev/null}")
[ -n "$number" ] || exit 0
name=${INPUT_COMMENT_NAME:-review}
mark="<!-- plimsoll: ${name//[^a-zA-Z0-9_.]/_} -->"
issues=$GITHUB_API_URL/repos/$GITHUB_REPOSITORY/issues

# The token goes through a pipe, since other users can read a command line.
ask() {
  curl --silent --show-error --fail --max-time 30 --header @<(echo "Authorization: Bearer $TOKEN") \
    --header 'Accept: application/vnd.github+json' "$@"
}

own=
for page in $(seq 30); do
  comments=$(ask "$issues/$number/comments?per_page=100&page=$page")
  own=$(jq --raw-output --arg mark "$mark" 'first(.[] | select(.body // "" | startswith($mark)) | .id | numbers)' <<<"$comments")
  if [ -n "$own" ] || [ "$(jq length <<<"$comments")" -lt 100 ]; then
    break
  fi
done
if [ -n "$own" ]; then
  request=(--request PATCH "$issues/comments/$own")
else
  request=("$issues/$number/comments")
fi
jq --null-input --arg mark "$mark" --rawfile text "$1" '{body: "\($mark)\n\($text)"}' |
  ask --header 'Content-Type: application/json' --data-binary @- "${request[@]}" >/dev/null
