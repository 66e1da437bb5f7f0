#!/bin/sh
# Plays the incident in a temporary folder, against a git repository that it makes there.
set -eu
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cp "$(dirname "$0")"/*.yaml "$work"
cd "$work"

release() {
    sed "s/VERSION/$1/" operator.yaml >upstream/operator.yaml
    git -C upstream add .
    git -C upstream -c user.name=Example -c user.email=example@example.com commit -qm "Release $1"
    git -C upstream tag "v$1"
}

# Runs lockstep, which must end with the exit code that is given first.
expect() {
    wanted=$1 code=0
    shift
    printf '\n$ lockstep %s\n' "$*"
    lockstep "$@" || code=$?
    [ "$code" = "$wanted" ]
}

git init -q upstream
release 1.4.2
expect 0 lock --skip-images
cp lockstep.lock good.lock
release 1.5.0

printf '\n# Undeclared, the need stops nothing: the update takes 1.5.0.\n'
expect 0 lock update --skip-images

printf '\n# Declared, it blocks that lock before any write.\n'
expect 3 check --stack declared.yaml --allow unpinned-image

printf '\n# From the old lock, the update stays on 1.4.2 and says why.\n'
cp good.lock lockstep.lock
expect 0 lock update --skip-images --stack declared.yaml
expect 0 check --stack declared.yaml --allow unpinned-image
