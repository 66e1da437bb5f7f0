# Copy to .github/workflows/, for a repository with dev/ and prod/. docs/ci.md lists the settings that it needs.
name: Promote dev to prod

on:
  push:
    branches: [main]
    paths: [dev/lockstep.lock]
  workflow_dispatch:

concurrency: lockstep-promote

permissions:
  contents: write
  pull-requests: write

jobs:
  promote:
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
          key: lockstep-${{ vars.LOCKSTEP_COMMIT }}-${{ hashFiles('**/lockstep.lock') }}
          restore-keys: lockstep-${{ vars.LOCKSTEP_COMMIT }}-
      - name: Install lockstep
        run: |
          test -x ~/.local/bin/lockstep ||
            cargo install --locked --root ~/.local --git "$LOCKSTEP_GIT" --rev "$LOCKSTEP_COMMIT" kube-lockstep
          echo ~/.local/bin >> "$GITHUB_PATH"
      - name: Take the pins of dev
        run: |
          lockstep lock --stack prod --from dev --summary "$RUNNER_TEMP/summary.md"
          lockstep check --stack dev --stack prod
      # Only this step has the token, so it is out of reach while upstream's charts are rendered.
      - name: Open or refresh the pull request
        env:
          GH_TOKEN: ${{ secrets.UPDATE_TOKEN || github.token }}
        run: |
          git add prod/lockstep.lock
          git diff --cached --quiet && exit
          gh auth setup-git
          branch=lockstep-promote-prod
          git switch --force-create "$branch"
          git -c user.name='github-actions[bot]' -c user.email='github-actions[bot]@users.noreply.github.com' \
            commit --message "Promote dev to prod"
          git push --force origin "$branch"
          open=$(gh pr list --head "$branch" --state open --json number --jq '.[].number')
          if [ -n "$open" ]; then
            gh pr edit "$open" --body-file "$RUNNER_TEMP/summary.md"
          else
            gh pr create --head "$branch" --title "Promote dev to prod" --body-file "$RUNNER_TEMP/summary.md"
          fi
