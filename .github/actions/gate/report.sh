#!/usr/bin/env bash
# Puts the summary on the job's page, and in the one comment of the pull request that starts with MARKER.
set -euo pipefail

# Otherwise the comment of an earlier push would go on saying that the gate passed.
if [ ! -s "$SUMMARY" ]; then
  mkdir -p "$(dirname "$SUMMARY")"
  printf '## ⚠️ Could not tell\n\nThe eval did not run. The log of the job says why.\n' > "$SUMMARY"
fi
cat "$SUMMARY" >> "$GITHUB_STEP_SUMMARY"
if [ -z "$PULL_REQUEST" ] || [ -z "$TOKEN" ]; then
  exit 0
fi

api() {
  local path=$1
  shift
  curl --silent --show-error --fail --max-time 60 --header @<(echo "Authorization: Bearer $TOKEN") \
    --header "Accept: application/vnd.github+json" "$GITHUB_API_URL/repos/$GITHUB_REPOSITORY/issues/$path" "$@"
}

# A person's comment that copies the marker is not ours to edit.
own_comment() {
  local page=1 comments id
  while comments=$(api "$PULL_REQUEST/comments?per_page=100&page=$page"); do
    id=$(jq 'map(select(.user.type == "Bot" and (.body | startswith(env.MARKER))))[0].id // empty' <<< "$comments")
    if [ -n "$id" ] || [ "$(jq length <<< "$comments")" -lt 100 ]; then
      echo "$id"
      return 0
    fi
    page=$((page + 1))
  done
  return 1
}

comment() {
  local id path="$PULL_REQUEST/comments" method=POST
  id=$(own_comment) || return 1
  if [ -n "$id" ]; then
    path="comments/$id" method=PATCH
  fi
  jq --raw-input --slurp '{body: (env.MARKER + "\n" + .)}' "$SUMMARY" |
    api "$path" --request "$method" --header "Content-Type: application/json" --data-binary @- --output /dev/null
}

comment || echo "::notice::No comment was made, as on a pull request from a fork. The summary is on the job's page."
