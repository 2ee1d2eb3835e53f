# A Python script is a .py file with CRLF and no BOM. Its input is empty, and both of its streams are logged.
# log: input ''.*
on: push
jobs:
  test:
    runs-on: [self-hosted, Windows, X64]
    defaults:
      run:
        shell: python
    steps:
      - run: |
          import sys  # é
          print(sys.argv[0], open(sys.argv[0], "rb").read()[:20])
          print("input", repr(sys.stdin.read()), sys.stdin.isatty(), sys.stdout.isatty())
      - run: raise SystemExit("on the other stream")
