# A dot-sourced script's exit code becomes 1. With -File it is kept, and so is the wrapper.
# log: ##\[error\]Process completed with exit code 7\.
on: push
jobs:
  test:
    runs-on: [self-hosted, Windows, X64]
    steps:
      - shell: pwsh
        run: echo leaving; exit 7
      - if: always()
        shell: pwsh -NoProfile -File {0}
        run: echo $ErrorActionPreference; cmd /c exit 7
