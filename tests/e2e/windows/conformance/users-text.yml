# Text in env and in inputs stays text, whatever cmd or pwsh would make of it.
# log: TRAILING 'C:\\\\folder\\\\\\\\'
on: push
jobs:
  test:
    runs-on: [self-hosted, Windows, X64]
    env:
      QUOTES: say "hi" and 'bye' \" "
      OPERATORS: a & echo b | c ^ d > e < f $(g) `h
      PERCENT: "%OS% 100% !OS! $env:OS"
      TRAILING: C:\folder\\
      LINES: "one\ntwo\r\nthree"
      EQUALS: " =a=b; "
    steps:
      - shell: python
        run: |
          import os
          for name in "QUOTES", "OPERATORS", "PERCENT", "TRAILING", "LINES", "EQUALS":
              print(name, repr(os.environ[name]))
      - uses: acme/echo@v1
        with:
          text: ${{ env.QUOTES }} ${{ env.OPERATORS }} ${{ env.PERCENT }} ${{ env.LINES }} ${{ env.TRAILING }}
      - run: echo $env:QUOTES $env:OPERATORS $env:PERCENT $env:TRAILING
