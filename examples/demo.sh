#!/usr/bin/env bash
# Starts a hub and one daemon on loopback, runs wheels.yml on its three runners, and removes everything again.
set -euo pipefail
harrier=$(realpath "${1:?usage: demo.sh PATH_TO_HARRIER}")
examples=$(realpath "$(dirname "${BASH_SOURCE[0]}")")
# shellcheck source=examples/demo-common.sh
source "$examples/demo-common.sh"

printf '\n== Starting a hub, which stands in for GitHub\n'
start_hub
echo "$url"

printf '\n== Registering the pools of examples/harrier.toml\n'
ACTIONS_RUNNER_INPUT_TOKEN=$(<"$state/hub/token") "$harrier" register --config "$examples/harrier.toml" \
  --url "$url/acme" --ca-file "$state/hub/ca.pem" --state-dir "$state"

printf '\n== Starting the daemon\n'
"$harrier" serve --config "$examples/harrier.toml" --state-dir "$state" >"$state/daemon.log" 2>&1 &
wait_until "$state/daemon.log" are_idle 3
"$harrier" status --state-dir "$state"

printf '\n== Running examples/wheels.yml\n'
mkdir "$state/kernels"
cp "$examples/wheels.yml" "$state/kernels"
cd "$state/kernels"
"$harrier" run wheels.yml --hub "$url" --secret INDEX_TOKEN=not-for-the-log --state-dir "$state"
