# A command file may be UTF-16 with a BOM, as from Windows PowerShell's >>.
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
                  second = "" if name == "PATH" else "SECOND<<END\r\n2\r\nEND\r\n"
                  file.write(f"\ufeff{text}\r\n{second}".encode("utf-16-be" if name == "OUTPUT" else "utf-16-le"))
      - env:
          OUTPUTS: ${{ toJSON(steps.write.outputs) }}
        run: |
          import json, os
          print(ascii([os.environ.get("FIRST"), json.loads(os.environ["OUTPUTS"]), os.environ["PATH"].split(";")[0]]))
          print(ascii([os.environ.get("SECOND"), os.environ.get("\ufeffSECOND")]))
