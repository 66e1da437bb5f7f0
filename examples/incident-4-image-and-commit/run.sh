#!/bin/sh
# Plays the incident in a temporary folder, against a git repository and a registry on loopback.
set -eu
example=$(cd "$(dirname "$0")" && pwd)
crane=$(lockstep tools crane)
work=$(mktemp -d)
cd "$work"
touch registry.log
"$crane" registry serve --address 127.0.0.1:0 >registry.log 2>&1 &
registry=$!
trap 'kill "$registry"; rm -rf "$work"' EXIT
until port=$(sed -n 's/.*serving on port //p' registry.log) && [ -n "$port" ]; do
    kill -0 "$registry"
    sleep 0.1
done
for file in lockstep.yaml fixed.yaml operator.yaml; do
    sed "s/:5000/:$port/" "$example/$file" >"$file"
done

commit() {
    sed "s/example\.com/$1/" operator.yaml >upstream/operator.yaml
    git -C upstream add .
    git -C upstream -c user.name=Example -c user.email=example@example.com commit -qm "Use the API group $1"
}

git init -q --initial-branch=main upstream
commit example.com
image=127.0.0.1:$port/operator:main
tar -cf layer.tar operator.yaml
{
    "$crane" append --oci-empty-base -f layer.tar -t "$image"
    "$crane" mutate --label "org.opencontainers.image.revision=$(git -C upstream rev-parse HEAD)" "$image"
} >push.log 2>&1
commit metal.example.com

printf '# The branch has changed its API group since the image was built.\n$ lockstep lock\n'
lockstep lock && exit 1
printf '\n# The image names its commit, so take that one.\n$ lockstep lock --stack fixed.yaml\n'
lockstep lock --stack fixed.yaml
lockstep check --stack fixed.yaml
