# Local actions, in folders with spaces, named with either separator.
# log: main <workspace>\\local action\\lib\\main.js in <workspace>
on: push
jobs:
  test:
    runs-on: [self-hosted, Windows, X64]
    steps:
      - uses: acme/files@v1
      - uses: ./local action
      - uses: ./local composite
      - uses: ./src/../local composite/
      - uses: .\local composite
      - uses: ./no/such
