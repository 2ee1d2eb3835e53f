# Without pwsh the default shell is powershell. Wine has no real one, so a stand-in shows what it is given.
# without: pwsh
# log: powershell.exe was given: -command .*
on: push
jobs:
  test:
    runs-on: [self-hosted, Windows, X64]
    steps:
      - shell: cmd
        run: |
          echo C:\stand-ins\powershell>>"%GITHUB_PATH%"
      - run: echo one
      - shell: powershell
        env:
          STAND_IN_EXIT: 9
        run: echo two
