# A container action fails when its turn comes, and nothing is pulled or built for it.
# log: ##\[error\]Container action is only supported on Linux
on: push
jobs:
  test:
    runs-on: [self-hosted, Windows, X64]
    defaults:
      run:
        shell: cmd
    steps:
      - uses: acme/files@v1
      - uses: acme/container@v1
      - if: always()
        uses: ./container
      - if: always()
        run: echo went on
