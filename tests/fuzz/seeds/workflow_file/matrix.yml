name: ci
run-name: ${{ github.ref }}
on:
  push: {branches: [main]}
  workflow_dispatch:
    inputs: {suite: {type: choice, options: [a, b], default: a}, n: {type: number, default: 1}}
env: &common {A: 1, B: "${{ vars.B }}"}
concurrency: {group: "g-${{ github.ref }}", cancel-in-progress: true}
permissions: {contents: read, id-token: write}
defaults: {run: {shell: bash, working-directory: src}}
jobs:
  a:
    runs-on: {group: gpus, labels: [gpu]}
    strategy:
      fail-fast: false
      max-parallel: 2
      matrix: {py: [3.12, "3.13"], gpu: [{n: 1}], include: [{py: 3.12, x: y}], exclude: [{py: "3.13"}]}
    container: {image: debian, env: *common, ports: [80], volumes: ["a:/a"], options: --gpus all}
    services: {db: {image: postgres, credentials: {username: u, password: p}}}
    environment: {name: prod, url: "${{ steps.s.outputs.url }}"}
    outputs: {list: "${{ steps.s.outputs.list }}"}
    steps:
      - uses: acme/setup/sub@v1
        with: {version: "${{ matrix.py }}"}
      - id: s
        if: success() && matrix.x
        timeout-minutes: 5
        background: true
        run: |
          echo ${{ matrix.gpu.n }}
      - wait: s
      - parallel: [{run: a}, {uses: "docker://alpine"}]
  b:
    needs: [a]
    if: always()
    continue-on-error: true
    runs-on: [self-hosted, "${{ matrix.n }}"]
    strategy: {matrix: {n: "${{ fromJSON(needs.a.outputs.list) }}"}}
    steps: [{uses: ./local}]
