# Copy to .github/workflows/. docs/ci.md lists the settings that it needs.
name: Check the stack

on:
  pull_request:

permissions:
  contents: read

jobs:
  check:
    runs-on: ubuntu-latest
    timeout-minutes: 45
    env:
      LOCKSTEP_GIT: ${{ vars.LOCKSTEP_GIT }}
      LOCKSTEP_COMMIT: ${{ vars.LOCKSTEP_COMMIT }}
      BASE: ${{ github.base_ref }}
    steps:
      - uses: actions/checkout@v4
        with:
          fetch-depth: 0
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
      - name: The lock is current
        run: lockstep lock --check
      - name: Show what changes
        run: |
          git worktree add --detach "$RUNNER_TEMP/base" "origin/$BASE"
          if test -f "$RUNNER_TEMP/base/lockstep.lock"; then
            lockstep diff --from-stack "$RUNNER_TEMP/base" -o markdown >> "$GITHUB_STEP_SUMMARY"
          fi
      - name: Nothing blocks
        run: lockstep check
      - name: Rehearse a first install
        run: lockstep install --sandbox
      - name: Rehearse the upgrade
        run: |
          if test -f "$RUNNER_TEMP/base/lockstep.lock"; then
            lockstep install --sandbox --from-stack "$RUNNER_TEMP/base" --yes
          fi
