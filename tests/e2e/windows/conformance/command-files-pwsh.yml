# The ways in which pwsh scripts write command files. Each needs a file that the runner does not hold open.
# log: \['é', 'ü', 'ö', 'one\\r\\ntwo'\]
on: push
jobs:
  test:
    runs-on: [self-hosted, Windows, X64]
    env:
      PYTHONUTF8: 1
    outputs:
      wide: ${{ steps.write.outputs.wide }}
    steps:
      - id: write
        run: |
          "A=é" >> $env:GITHUB_ENV
          "B=ü" | Out-File -FilePath $env:GITHUB_ENV -Encoding utf8 -Append
          Add-Content $env:GITHUB_ENV "C=ö"
          "D<<END", "one", "two", "END" >> $env:GITHUB_ENV
          $alone = [IO.File]::Open($env:GITHUB_OUTPUT, "Open", "ReadWrite", "None")
          $alone.Close()
          "wide=✓" | Out-File $env:GITHUB_OUTPUT -Encoding unicode
      - shell: python
        run: import os; print([os.environ[name] for name in "ABCD"])
