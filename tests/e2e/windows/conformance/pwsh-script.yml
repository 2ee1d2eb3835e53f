# The command line and the script of pwsh, by default and by name, as a stand-in sees them.
# log: pwsh.exe was given: -command .*
on: push
jobs:
  test:
    runs-on: [self-hosted, Windows, X64]
    steps:
      - shell: cmd
        run: |
          echo C:\stand-ins\pwsh>>"%GITHUB_PATH%"
      - run: |
          echo 'é'
          echo two
      - shell: pwsh
        run: no line end
      - name: In capitals it has no wrapper
        shell: PWSH -File {0}
        run: bare
