# A value is cut at NUL, an empty one is kept, NODE_OPTIONS is refused in any letter case, and a long input warns.
# log: a long text
on: push
jobs:
  test:
    runs-on: [self-hosted, Windows, X64]
    defaults:
      run:
        shell: python
    steps:
      - run: |
          import os
          with open(os.environ["GITHUB_ENV"], "wb") as file:
              file.write(b"CUT=before\0after\r\nEMPTY=\r\nnode_options=--bad\r\n")
          with open(os.environ["GITHUB_OUTPUT"], "w") as file:
              print("long=" + "x" * 40000, file=file)
        id: write
      - run: |
          import os
          print([os.environ.get(name) for name in ("CUT", "EMPTY", "NODE_OPTIONS")])
      - uses: acme/echo@v1
        with:
          text: ${{ steps.write.outputs.long }}
