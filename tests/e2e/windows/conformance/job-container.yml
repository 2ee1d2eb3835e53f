# A job container needs Linux.
# log: ##\[error\]Container operations are only supported on Linux runners
on: push
jobs:
  test:
    runs-on: [self-hosted, Windows, X64]
    defaults:
      run:
        shell: cmd
    container: debian:13
    steps:
      - run: echo never
