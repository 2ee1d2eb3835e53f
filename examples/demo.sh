#!/usr/bin/env bash
# Starts a hub and one daemon on loopback, runs wheels.yml on its three runners, and removes everything again.
set -euo pipefail
harrier=$(realpath "${1:?usage: demo.sh PATH_TO_HARRIER}")
examples=$(realpath "$(dirname "${BASH_SOURCE[0]}")")
state=$(mktemp -d)

clean_up() {
  local pid
  for pid in $(jobs -p | tac); do
    kill "$pid" 2>/dev/null || true
    wait "$pid" || true
  done
  rm -rf "$state"
}
trap clean_up EXIT

# usage: wait_until LOG COMMAND...
wait_until() {
  for _ in {1..600}; do
    "${@:2}" && return
    kill -0 $! 2>/dev/null || break
    sleep 0.1
  done
  cat "$1" >&2
  exit 1
}

all_idle() { [[ $("$harrier" status --json --state-dir "$state" | grep -c '"idle"') == 3 ]]; }

printf '\n== Starting a hub, which stands in for GitHub\n'
"$harrier" hub --listen 127.0.0.1:0 --state-dir "$state" >"$state/hub.log" 2>&1 &
wait_until "$state/hub.log" test -s "$state/hub/url"
url=$(<"$state/hub/url")
echo "$url"

printf '\n== Registering the pools of examples/harrier.toml\n'
ACTIONS_RUNNER_INPUT_TOKEN=$(<"$state/hub/token") "$harrier" register --config "$examples/harrier.toml" \
  --url "$url/acme" --ca-file "$state/hub/ca.pem" --state-dir "$state"

printf '\n== Starting the daemon\n'
"$harrier" serve --config "$examples/harrier.toml" --state-dir "$state" >"$state/daemon.log" 2>&1 &
wait_until "$state/daemon.log" all_idle
"$harrier" status --state-dir "$state"

printf '\n== Running examples/wheels.yml\n'
mkdir "$state/kernels"
cp "$examples/wheels.yml" "$state/kernels"
cd "$state/kernels"
"$harrier" run wheels.yml --hub "$url" --secret INDEX_TOKEN=not-for-the-log --state-dir "$state"
