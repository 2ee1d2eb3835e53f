# shellcheck shell=bash
# What both demos need: a scratch state folder that goes with them, and a hub. They set `harrier` first.
: "${harrier:?}"
state=$(mktemp -d)

clean_up() {
  local pid runner
  # A job would outlive its daemon.
  for runner in "$state"/runners/*/job.json; do
    [[ ! -e $runner ]] || "$harrier" cancel "$(basename "$(dirname "$runner")")" --state-dir "$state" >/dev/null 2>&1 || true
  done
  for pid in $(jobs -p | tac); do
    kill "$pid" 2>/dev/null || true
    wait "$pid" || true
  done
  for runner in "$state"/runners/*/job.json; do
    [[ ! -e $runner ]] || kill -KILL "$(sed -n 's/.*"worker_pid": \([1-9][0-9]*\).*/\1/p' "$runner")" 2>/dev/null || true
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

are_idle() { [[ $("$harrier" status --json --state-dir "$state" | grep -c '"idle"') == "$1" ]]; }

# Sets `url`.
start_hub() {
  "$harrier" hub --listen 127.0.0.1:0 --state-dir "$state" >"$state/hub.log" 2>&1 &
  wait_until "$state/hub.log" test -s "$state/hub/url"
  # shellcheck disable=SC2034
  url=$(<"$state/hub/url")
}
