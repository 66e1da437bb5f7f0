#!/bin/sh
# Waits until lockstep closes stdin, by choice or by dying, then removes a sandbox.
# $1 is the servers' process group and $2 their folder. The last line read is the pid of the user's command, if any.

trap '' HUP INT QUIT TERM
guest=
while read -r line; do guest=$line; done

[ -z "$guest" ] || kill -s HUP "$guest"
kill -s KILL -- "-$1"

# A server that is still dying can add a file behind rm.
for _ in 1 2 3 4 5; do
    command -p rm -rf -- "$2" && break
    command -p sleep 1
done

if [ -n "$guest" ] && kill -s 0 "$guest"; then
    command -p sleep 1
    kill -s KILL "$guest"
fi
