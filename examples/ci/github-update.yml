# Copy to .github/workflows/, beside github-pull-request.yml. docs/ci.md lists the settings that it needs.
name: Update the lock

on:
  schedule:
    - cron: "17 5 * * 1"
  workflow_dispatch:

concurrency: lockstep-update

permissions:
  actions: write
  contents: write
  pull-requests: write

jobs:
  update:
    runs-on: ubuntu-latest
    timeout-minutes: 45
    env:
      LOCKSTEP_GIT: ${{ vars.LOCKSTEP_GIT }}
      LOCKSTEP_COMMIT: ${{ vars.LOCKSTEP_COMMIT }}
      BRANCH: lockstep-update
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
      - name: Move the pins
        run: lockstep lock update --summary "$RUNNER_TEMP/update.md"
      # Only this step has the token, so it is out of reach while upstream's charts are rendered.
      - name: Open or refresh the pull request
        env:
          GH_TOKEN: ${{ github.token }}
        run: |
          git add lockstep.lock
          if git diff --cached --quiet; then exit 0; fi
          git switch --create "$BRANCH"
          git -c user.name='github-actions[bot]' -c user.email='github-actions[bot]@users.noreply.github.com' \
            commit --message 'Update the lock'
          gh auth setup-git
          git push --force origin "$BRANCH"
          open=$(gh pr list --head "$BRANCH" --state open --json number --jq '.[].number')
          if [ -n "$open" ]; then
            gh pr edit "$open" --body-file "$RUNNER_TEMP/update.md"
          else
            gh pr create --head "$BRANCH" --title 'Update the lock' --body-file "$RUNNER_TEMP/update.md"
          fi
          # A push with this token starts no workflow by itself.
          gh workflow run github-pull-request.yml --ref "$BRANCH"
