#!/usr/bin/env bash
# Shows the page for a host with eight stand-in GPUs, on which jobs keep coming, until it is interrupted.
set -euo pipefail
usage="usage: web-demo.sh PATH_TO_HARRIER PATH_TO_FAKE_NVML [ADDR:PORT]"
harrier=$(realpath "${1:?$usage}") library=$(realpath "${2:?$usage}") listen=${3:-127.0.0.1:9253}
examples=$(realpath "$(dirname "${BASH_SOURCE[0]}")")
# shellcheck source=examples/demo-common.sh
source "$examples/demo-common.sh"
chmod 755 "$state"
export FAKE_NVML=$state/nvml HARRIER_HOST_NAME=demo

# usage: put FOLDER NAME=VALUE...
put() {
  local pair
  mkdir -p "$1"
  for pair in "${@:2}"; do printf %s "${pair#*=}" >"$1/${pair%%=*}"; done
}

# The stand-in for NVIDIA's library reads these files, and the jobs write `busy` and `used`.
put "$FAKE_NVML" count=8 driver=550.0 cuda=12060
put "$state/host/dev" nvidiactl= nvidia-uvm=
for gpu in {0..7}; do
  put "$FAKE_NVML/$gpu" "uuid=GPU-stand-in-$gpu" "name=Stand-in GPU" minor="$gpu" bus=$((16 + gpu)) memory=$((80 << 30)) \
    capability=90 numa=$((gpu / 4)) island=$((gpu / 2)) busy=0 used=0 ecc=0
  chmod 666 "$FAKE_NVML/$gpu"/{busy,used}
  put "$state/host/sys/bus/pci/devices/0000:1$gpu:00.0" vendor=0x10de class=0x030200 numa_node=$((gpu / 4))
  put "$state/host/dev" "nvidia$gpu="
done

start_hub
cat >"$state/harrier.toml" <<EOF
github = { url = "$url/acme", token_file = "hub/token", ca_file = "hub/ca.pem" }
discovery = { root = "host", nvml_library = "$library" }
docker = { enabled = false }
pool = [
  { name = "gpu", labels = ["one-gpu"], runners = 4, devices = 1, hardware_labels = false },
  { name = "gpu-2", labels = ["two-gpus"], runners = 2, devices = 2, hardware_labels = false, hold_on_failure = "30s" },
]

[web]
listen = "$listen"
notice = "This is a demo: the eight GPUs are stand-ins, and the jobs only pretend to use them."
EOF
"$harrier" serve --config "$state/harrier.toml" --state-dir "$state" >"$state/daemon.log" 2>&1 &
wait_until "$state/daemon.log" grep -q "serving the page" "$state/daemon.log"
wait_until "$state/daemon.log" are_idle 6

# usage: keep_submitting REPOSITORY JOB_NAME LABEL PERCENT_BUSY
keep_submitting() {
  local folder=$state/projects/$1-$2 run=
  git init -qb main "$folder"
  git -C "$folder" config remote.origin.url "https://github.invalid/acme/$1"
  cp "$examples/stand-in.yml" "$folder"
  cd "$folder"
  trap 'kill $run 2>/dev/null; wait; exit' TERM
  while true; do
    "$harrier" run stand-in.yml --hub "$url" --state-dir "$state" --input "name=$2" --input "label=$3" --input "busy=$4" \
      --input "seconds=$((15 + RANDOM % 60))" >/dev/null 2>&1 &
    run=$!
    wait $run || true
    sleep $((RANDOM % 25)) &
    run=$!
    wait $run
  done
}

keep_submitting kernels "Unit tests" one-gpu 55 &
keep_submitting kernels "Benchmarks" one-gpu 95 &
keep_submitting vision "Train one epoch" two-gpus 88 &
keep_submitting speech "Multi-GPU tests" two-gpus 60 &
keep_submitting website "Build the docs" one-gpu 0 &

echo "The eight GPUs are stand-ins, and the jobs only pretend to use them. Ctrl-C ends the demo. Open:"
"$harrier" web --state-dir "$state"
trap exit INT TERM
wait
