# Secrets are masked in lines that end in CRLF, and a mask that is added in such a line has no CR in it.
# secret: KEY=C:\vault\pä55"word
# log: key \*\*\* end
on: push
jobs:
  test:
    runs-on: [self-hosted, Windows, X64]
    defaults:
      run:
        shell: python
    env:
      PYTHONUTF8: 1
    outputs:
      leak: ${{ steps.print.outputs.leak }}
    steps:
      - name: Print
        env:
          KEY: ${{ secrets.KEY }}
        run: |
          import json, os
          key = os.environ["KEY"]
          print("key", key, "end")
          print(key)
          print(json.dumps(key, ensure_ascii=False))
          print("::add-mask::" + "added"[::-1])
          print("::add-mask::" + "%0D%0A".join(word[::-1] for word in ("first-line", "second-line")))
          print(f"leak={key}", file=open(os.environ["GITHUB_OUTPUT"], "a"))
        id: print
      - name: Later
        shell: cmd
        run: |
          echo [dedda] [enil-tsrif] [enil-dnoces]
          echo ::warning::dedda
