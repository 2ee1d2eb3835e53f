name: RISC-V
on: push

jobs:
  build:
    runs-on: riscv-board
    steps:
      - uses: actions/checkout@v4
      - run: ci/test.sh -march=rv64gc

  vector:
    needs: build
    runs-on: [riscv-board, rvv]
    steps:
      - uses: actions/checkout@v4
      - run: ci/test.sh -march=rv64gcv
