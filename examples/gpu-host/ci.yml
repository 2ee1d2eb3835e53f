name: GPU tests
on: push

jobs:
  unit:
    strategy:
      matrix:
        shard: [1, 2, 3, 4]
    runs-on: h100-x1
    steps:
      - uses: actions/checkout@v4
      - run: ci/test.sh --shard ${{ matrix.shard }}

  distributed:
    needs: unit
    runs-on: h100-x8
    steps:
      - uses: actions/checkout@v4
      - run: ci/test.sh --distributed
