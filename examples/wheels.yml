# In the demo all three runners are on this machine: their labels only say where each job is routed.
name: Wheels
on: push

jobs:
  kernels:
    runs-on: gpu-runner
    outputs:
      version: ${{ steps.version.outputs.version }}
    steps:
      - name: Test the kernels
        run: |
          echo "On $RUNNER_NAME, as $(id -un)"
          for kernel in matmul softmax attention; do
            sleep 0.4
            echo "$kernel ... ok"
          done
      - id: version
        name: Pick the version
        run: echo "version=1.4.$GITHUB_RUN_NUMBER" >> "$GITHUB_OUTPUT"

  wheel:
    needs: kernels
    strategy:
      matrix:
        include:
          - {platform: aarch64, runner: linux-arm64-c4a-16}
          - {platform: riscv64, runner: ubuntu-24.04-riscv}
    name: wheel (${{ matrix.platform }})
    runs-on: ${{ matrix.runner }}
    env:
      WHEEL: kernels-${{ needs.kernels.outputs.version }}-linux_${{ matrix.platform }}.whl
    steps:
      - name: Build
        run: |
          echo "On $RUNNER_NAME"
          for part in compiling linking packing; do
            sleep 0.4
            echo "$part $WHEEL"
          done
      - name: Publish
        env:
          INDEX_TOKEN: ${{ secrets.INDEX_TOKEN }}
        run: echo "The log hides the token, $INDEX_TOKEN"
