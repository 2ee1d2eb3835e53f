# A service container needs Linux. A step that always runs still does.
# log: ##\[error\]Container operations are only supported on Linux runners
on: push
jobs:
  test:
    runs-on: [self-hosted, Windows, X64]
    defaults:
      run:
        shell: cmd
    services:
      store:
        image: redis:7
    steps:
      - run: echo never
      - if: always()
        run: echo always
