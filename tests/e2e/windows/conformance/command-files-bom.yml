# A command file may start with a BOM. One further on is part of a name.
# log: \['\\xe9\\u2713', .*
on: push
jobs:
  test:
    runs-on: [self-hosted, Windows, X64]
    defaults:
      run:
        shell: python
    steps:
      - id: write
        run: |
          import os
          for name, text in ("ENV", "FIRST=é✓"), ("OUTPUT", "first=é✓"), ("PATH", "C:\\é✓"):
              with open(os.environ[f"GITHUB_{name}"], "wb") as file:
                  file.write(f"{text}\r\n".encode("utf-8-sig"))
                  if name != "PATH":
                      file.write("SECOND=2\r\n".encode("utf-8-sig"))
      - env:
          OUTPUTS: ${{ toJSON(steps.write.outputs) }}
        run: |
          import json, os
          print(ascii([os.environ.get("FIRST"), json.loads(os.environ["OUTPUTS"]), os.environ["PATH"].split(";")[0]]))
          print(ascii([os.environ.get("SECOND"), os.environ.get("\ufeffSECOND")]))
