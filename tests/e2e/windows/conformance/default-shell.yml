# The default shell is pwsh, which prints UTF-8.
# mark: short
# log: Core 7 héllo ✓ 日本語
on: push
jobs:
  test:
    runs-on: [self-hosted, Windows, X64]
    outputs:
      word: ${{ steps.first.outputs.word }}
    steps:
      - id: first
        run: |
          echo "$($PSVersionTable.PSEdition) $($PSVersionTable.PSVersion.Major) héllo ✓ 日本語"
          echo $PSCommandPath $PWD.Path
          echo "word=größe" >> $env:GITHUB_OUTPUT
          cmd /c exit 3
