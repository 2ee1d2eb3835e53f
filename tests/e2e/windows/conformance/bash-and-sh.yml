# No real bash runs under Wine, so a stand-in shows the command line and the script.
# mark: short
# log: bash.exe was given: --noprofile --norc -e -o pipefail .*
on: push
jobs:
  test:
    runs-on: [self-hosted, Windows, X64]
    steps:
      - shell: cmd
        run: |
          echo C:\stand-ins\bash>>"%GITHUB_PATH%"
          echo C:\stand-ins\sh>>"%GITHUB_PATH%"
      - shell: bash
        run: |
          echo "é $HOME"
          echo two
      - shell: sh
        run: echo one
      - shell: bash -leo pipefail "{0}"
        env:
          STAND_IN_EXIT: 42
        run: echo custom
