#!/usr/bin/env bash
# Stands in for the official runner's run.sh.
set -euo pipefail
home=$(cd "$(dirname "${BASH_SOURCE[0]}")" && pwd)

if [[ -n ${RUNNER_UPDATE_CA_CERTS:-} ]]; then
  if ((EUID == 0)); then update-ca-certificates; else sudo -n update-ca-certificates; fi ||
    echo "run.sh: the certificate store was not updated" >&2
fi

docker_host=${DOCKER_HOST:-unix:///var/run/docker.sock}
for ((second = 0; second < ${RUNNER_WAIT_FOR_DOCKER_IN_SECONDS:-0}; ++second)); do
  [[ $docker_host == unix://* ]] || break
  ! curl --silent --fail --max-time 5 --output /dev/null --unix-socket "${docker_host#unix://}" http://docker/_ping || break
  sleep 1
done

# The state lies in the work folder, which a Docker sidecar has at the same path.
state=$home/_work/.harrier
if [[ -f $home/.runner ]]; then state=$(<"$home/.runner"); fi
# As the first process of a pod, something must reap orphans.
exec tini -s -- harrier serve --state-dir "$state" "$@"
