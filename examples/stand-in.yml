# For web-demo.sh. It uses no GPU, and only tells the stand-in for NVIDIA's library that it does.
name: GPU CI
on:
  workflow_dispatch:
    inputs: {name: {}, label: {}, busy: {}, seconds: {}}

jobs:
  pretend:
    name: ${{ inputs.name }}
    runs-on: ${{ inputs.label }}
    steps:
      - name: Prepare
        run: echo "This job has $HARRIER_DEVICES, which are stand-ins"; sleep 2
      - name: Pretend to work
        env:
          BUSY: ${{ inputs.busy }}
          ROUNDS: ${{ inputs.seconds }}
        run: |
          report() {
            for gpu in ${HARRIER_DEVICES//,/ }; do
              printf %3d "$1" 1<> "$FAKE_NVML/${gpu#gpu}/busy"
              printf %12d $(($2 << 29)) 1<> "$FAKE_NVML/${gpu#gpu}/used"
            done
          }
          trap 'report 0 0' EXIT
          for round in $(seq "$ROUNDS"); do
            report $((BUSY * (90 + RANDOM % 15) / 100)) "$BUSY"
            echo "batch $round of $ROUNDS ... ok"
            sleep 1
          done
      - name: Judge the result
        run: if ((RANDOM % 7 == 0)); then echo "::error::One job in seven fails, to have something to look at"; exit 1; fi
