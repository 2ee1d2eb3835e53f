# An error stops a pwsh script. A native program that fails does not, but the last one decides the step.
# log: went on after 5
on: push
jobs:
  test:
    runs-on: [self-hosted, Windows, X64]
    defaults:
      run:
        shell: pwsh
    steps:
      - name: A cmdlet's error
        run: |
          $ErrorActionPreference
          trap { "stopped by $($_.CategoryInfo.Category)"; exit 1 }
          Get-Item C:\missing
          echo "not reached"
      - name: A failed program, then one that passes
        if: always()
        run: |
          cmd /c exit 5
          echo "went on after $LASTEXITCODE"
          cmd /c exit 0
      - name: A failed program, then a cmdlet
        if: always()
        run: |
          cmd /c exit 5
          echo "the last line"
