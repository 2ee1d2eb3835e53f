# The command line and the script of cmd, as a stand-in sees them.
# log: cmd.exe was given: /D /E:ON /V:OFF /S /C "CALL .*
on: push
jobs:
  test:
    runs-on: [self-hosted, Windows, X64]
    steps:
      - shell: cmd
        run: |
          echo C:\stand-ins\cmd>>"%GITHUB_PATH%"
      - shell: cmd
        run: |
          echo é
          echo two
      - shell: cmd /C "{0}"
        run: echo custom
