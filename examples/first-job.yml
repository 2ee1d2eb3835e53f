name: First job
on: [push, workflow_dispatch]

jobs:
  hello:
    runs-on: gpu-runner
    steps:
      - run: nvidia-smi -L
      - run: echo "This job has $HARRIER_DEVICES"
