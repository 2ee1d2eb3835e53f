name: TPU tests
on: push

jobs:
  test:
    strategy:
      matrix:
        suite: [kernels, models]
    runs-on: [tpu-runner, tpu-v5e]
    env:
      JAX_PLATFORMS: tpu
    steps:
      - uses: actions/checkout@v4
      - run: ci/test.sh ${{ matrix.suite }}
