# With neither PowerShell, a step that names no shell fails.
# without: pwsh
# log: ##\[error\]powershell: command not found
on: push
jobs:
  test:
    runs-on: [self-hosted, Windows, X64]
    steps:
      - run: echo never
      - if: always()
        shell: pwsh
        run: echo never
