#!/usr/bin/env bash
# Runs plan, review or deploy once, and turns the result into a job summary, annotations and outputs.
set -euo pipefail

if [ "$INPUT_COMMAND" != plan ] && [ "$INPUT_COMMAND" != review ] && [ "$INPUT_COMMAND" != deploy ]; then
  echo "::error title=plimsoll::command must be plan, review or deploy"
  exit 2
fi
# The programs that render a pull request's files have no use for it.
token=${INPUT_TOKEN:-}
unset INPUT_TOKEN
folder=$(mktemp -d "$RUNNER_TEMP/plimsoll-XXXXXX")
arguments=("$INPUT_COMMAND" --output=json "--summary=$folder/summary.md")
[ -z "$INPUT_NAMESPACE" ] || arguments+=("--namespace=$INPUT_NAMESPACE")
while read -r line; do
  line=${line%$'\r'}
  # A flag and its value may share a line.
  if [[ $line =~ ^(-[-a-zA-Z]+)[[:space:]]+(.*)$ ]]; then
    arguments+=("${BASH_REMATCH[1]}" "${BASH_REMATCH[2]}")
  elif [ -n "$line" ]; then
    arguments+=("$line")
  fi
done <<<"$INPUT_ARGS"
[ -z "$INPUT_RELEASE" ] || arguments+=(-- "$INPUT_RELEASE" "$INPUT_CHART")

# What comes from the cluster, such as a pod's log, must not be read as a workflow command.
pause=$(od -An -N16 -tx1 /dev/urandom | tr -d ' \n')
echo "::stop-commands::$pause"
mkfifo "$folder/progress"
tee "$folder/log" <"$folder/progress" &
copier=$!
plimsoll "${arguments[@]}" >"$folder/report.json" 2>"$folder/progress" &
running=$!
# A cancelled job signals only this script, and plimsoll must hear of it to release its lock.
trap 'kill -s TERM "$running" 2>/dev/null || true' INT TERM
while kill -0 "$running" 2>/dev/null; do wait "$running" || true; done
code=0
wait "$running" || code=$?
wait "$copier" || true
[ ! -f "$folder/summary.md" ] || tee -a "$GITHUB_STEP_SUMMARY" <"$folder/summary.md" || true
echo "::$pause::"

[ -s "$folder/report.json" ] || echo '{}' >"$folder/report.json"
here=$(pwd -P)/
if [ "$INPUT_COMMAND" = review ]; then
  # A review names files from the top of the repository.
  top=$(git rev-parse --show-toplevel 2>/dev/null) && here=$(cd "$top" && pwd -P)/
  [ -s "$folder/summary.md" ] || echo "### plimsoll has no answer; the job's log says why" >"$folder/summary.md"
  if [ "${INPUT_COMMENT:-true}" = true ]; then
    TOKEN=$token "$GITHUB_ACTION_PATH/action/comment.sh" "$folder/summary.md" ||
      echo "::warning title=plimsoll::The comment could not be written. It needs pull-requests: write, which a fork's run lacks."
  fi
fi
workspace=$(cd "$GITHUB_WORKSPACE" && pwd -P)/
jq --raw-output --argjson code "$code" --rawfile log "$folder/log" --arg folder "${here#"$workspace"}" \
  --from-file "$GITHUB_ACTION_PATH/action/annotations.jq" "$folder/report.json"
{
  echo "exit-code=$code"
  echo "result=$(jq --raw-output '.outcome // .verdict // ""' "$folder/report.json")"
  echo "report=$folder/report.json"
} >>"$GITHUB_OUTPUT"
exit "$code"
