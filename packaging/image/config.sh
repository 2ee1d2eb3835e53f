#!/usr/bin/env bash
# Stands in for the official runner's config.sh. Each flag may also come as ACTIONS_RUNNER_INPUT_<FLAG>.
set -euo pipefail
home=$(cd "$(dirname "${BASH_SOURCE[0]}")" && pwd)
options=(url token pat name labels runnergroup work)
switches=(unattended replace ephemeral disableupdate no-default-labels local)
declare -A given=()

refuse() {
  echo "config.sh: $1" >&2
  exit 1
}

for name in "${options[@]}" "${switches[@]}"; do
  given[$name]=$(printenv "ACTIONS_RUNNER_INPUT_${name^^}" || true)
done
removing=false
while (($#)); do
  word=${1,,} name=${word#--}
  if [[ $word == remove ]]; then
    removing=true
  elif [[ $word == --* && " ${switches[*]} " == *" $name "* ]]; then
    given[$name]=true
  elif [[ $word == --* && " ${options[*]} " == *" $name "* ]]; then
    (($# > 1)) || refuse "$word needs a value"
    given[$name]=$2
    shift
  else
    # A stray word may be a token, so it is not shown.
    refuse "one argument is not understood; the flags are: ${options[*]} ${switches[*]}"
  fi
  shift
done

export ACTIONS_RUNNER_INPUT_TOKEN=${given[token]} ACTIONS_RUNNER_INPUT_PAT=${given[pat]}
flags=()
if $removing; then
  [[ -f $home/.runner ]] || refuse "no runner is configured here"
  if [[ ${given[local],,} == true ]]; then flags+=(--local); fi
  harrier unregister --state-dir "$(<"$home/.runner")" "${flags[@]}"
  rm "$home/.runner"
  exit
fi

[[ ! -f $home/.runner ]] || refuse "a runner is configured here already; run ./config.sh remove first"
for name in url name labels runnergroup; do
  if [[ -n ${given[$name]} ]]; then flags+=("--$name=${given[$name]}"); fi
done
for name in replace ephemeral no-default-labels; do
  if [[ ${given[$name],,} == true ]]; then flags+=("--$name"); fi
done
state=$(cd "$home" && realpath --canonicalize-missing -- "${given[work]:-_work}/.harrier")
harrier register --state-dir "$state" "${flags[@]}"
# Start-up scripts take this file to mean success; run.sh finds the state by it.
echo "$state" >"$home/.runner"
