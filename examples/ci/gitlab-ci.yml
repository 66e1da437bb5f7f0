# Copy to .gitlab-ci.yml, or include it. docs/ci.md lists the variables and the schedule that it needs.
.lockstep:
  image: rust:1.95
  variables:
    # GitLab caches only what is inside the project's folder.
    TOOLS: $CI_PROJECT_DIR/.lockstep
    LOCKSTEP_CACHE_DIR: $CI_PROJECT_DIR/.lockstep/cache
  cache:
    key: lockstep-$LOCKSTEP_COMMIT
    paths: [.lockstep]
    when: always
  before_script:
    - export PATH="$TOOLS/bin:$PATH"
    - test -x "$TOOLS/bin/lockstep" ||
      cargo install --locked --root "$TOOLS" --git "$LOCKSTEP_GIT" --rev "$LOCKSTEP_COMMIT" kube-lockstep

check-stack:
  extends: .lockstep
  rules:
    - if: $CI_PIPELINE_SOURCE == "merge_request_event"
  variables:
    GIT_DEPTH: "0"
  script:
    - lockstep lock --check
    - |
      base=$(mktemp -d)
      git worktree add --detach "$base" "$CI_MERGE_REQUEST_DIFF_BASE_SHA"
      if test -f "$base/lockstep.lock"; then
        lockstep diff --from-stack "$base" -o markdown > lockstep-diff.md
      fi
    - lockstep check
    - lockstep install --sandbox
    - |
      if test -f "$base/lockstep.lock"; then
        lockstep install --sandbox --from-stack "$base" --yes
      fi
  artifacts:
    expose_as: lockstep diff
    paths: [lockstep-diff.md]
    when: always

update-lock:
  extends: .lockstep
  rules:
    - if: $CI_PIPELINE_SOURCE == "schedule"
  resource_group: lockstep-update
  script:
    # lockstep runs without the token, so that it is out of reach while upstream's charts are rendered.
    - |
      graph=$(env -u UPDATE_TOKEN lockstep graph -o json)
      bundles=$(echo "$graph" | python3 -c 'import json, sys; print(*sorted({o["bundle"] for o in json.load(sys.stdin)["objects"]}))')
      requests="$CI_API_V4_URL/projects/$CI_PROJECT_ID/merge_requests"
      api() { curl --fail --silent --show-error --header "PRIVATE-TOKEN: $UPDATE_TOKEN" "$@"; }
      for bundle in $bundles; do
        branch="lockstep-update-$bundle"
        git switch --detach "$CI_COMMIT_SHA"
        env -u UPDATE_TOKEN lockstep lock update "$bundle" --summary update.md
        if git diff --quiet lockstep.lock; then continue; fi
        git -c user.name=lockstep -c user.email="lockstep@$CI_SERVER_HOST" commit --message "Update $bundle" lockstep.lock
        git push --force "https://oauth2:$UPDATE_TOKEN@$CI_SERVER_FQDN/$CI_PROJECT_PATH.git" "HEAD:refs/heads/$branch"

        listing=$(api "$requests?state=opened&source_branch=$branch")
        open=$(echo "$listing" | python3 -c 'import json, sys; print(*[r["iid"] for r in json.load(sys.stdin)[:1]])')
        if [ -n "$open" ]; then
          api --request PUT --data-urlencode description@update.md "$requests/$open"
        else
          api --data-urlencode description@update.md --data-urlencode "title=Update $bundle" \
            --data "source_branch=$branch" --data-urlencode "target_branch=$CI_COMMIT_BRANCH" "$requests"
        fi
      done
