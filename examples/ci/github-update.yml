# Copy to .github/workflows/, beside github-pull-request.yml. docs/ci.md lists the settings that it needs.
name: Update the lock

on:
  schedule:
    - cron: "17 5 * * 1"
  workflow_dispatch:

concurrency: lockstep-update

permissions:
  contents: write
  pull-requests: write

jobs:
  update:
    runs-on: ubuntu-latest
    timeout-minutes: 45
    env:
      LOCKSTEP_GIT: ${{ vars.LOCKSTEP_GIT }}
      LOCKSTEP_COMMIT: ${{ vars.LOCKSTEP_COMMIT }}
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - uses: actions/cache@v4
        with:
          path: |
            ~/.local/bin/lockstep
            ~/.cache/lockstep
          key: lockstep-${{ vars.LOCKSTEP_COMMIT }}-${{ hashFiles('lockstep.lock') }}
          restore-keys: lockstep-${{ vars.LOCKSTEP_COMMIT }}-
      - name: Install lockstep
        run: |
          test -x ~/.local/bin/lockstep ||
            cargo install --locked --root ~/.local --git "$LOCKSTEP_GIT" --rev "$LOCKSTEP_COMMIT" kube-lockstep
          echo ~/.local/bin >> "$GITHUB_PATH"
      - name: Move the pins of each bundle by itself
        shell: bash
        run: |
          bundles=$(lockstep graph -o json | jq -r '[.objects[].bundle] | unique[]')
          for bundle in $bundles; do
            update="$RUNNER_TEMP/updates/$bundle"
            mkdir -p "$update"
            lockstep lock update "$bundle" --summary "$update/summary.md"
            git diff --quiet lockstep.lock || cp lockstep.lock "$update/"
            git restore lockstep.lock
          done
      # Only this step has the token, so it is out of reach while upstream's charts are rendered.
      - name: Open or refresh a pull request for each
        env:
          # With the workflow's own token, the checks of each pull request wait until a person approves the run.
          GH_TOKEN: ${{ secrets.UPDATE_TOKEN || github.token }}
        run: |
          gh auth setup-git
          for update in "$RUNNER_TEMP"/updates/*; do
            test -f "$update/lockstep.lock" || continue
            bundle=${update##*/}
            branch="lockstep-update-$bundle"
            git switch --force-create "$branch" "$GITHUB_SHA"
            cp "$update/lockstep.lock" .
            git -c user.name='github-actions[bot]' -c user.email='github-actions[bot]@users.noreply.github.com' \
              commit --message "Update $bundle" lockstep.lock
            git push --force origin "$branch"
            open=$(gh pr list --head "$branch" --state open --json number --jq '.[].number')
            if [ -n "$open" ]; then
              gh pr edit "$open" --body-file "$update/summary.md"
            else
              gh pr create --head "$branch" --title "Update $bundle" --body-file "$update/summary.md"
            fi
          done
