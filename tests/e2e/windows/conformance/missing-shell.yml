# A shell that is missing fails the step with its name. The current folder and a step's own Path are not searched.
# log: ##\[error\]bash: command not found
on: push
jobs:
  test:
    runs-on: [self-hosted, Windows, X64]
    steps:
      - shell: bash
        run: echo never
      - if: always()
        shell: cmd
        run: echo echo never>here.cmd
      - if: always()
        shell: here {0}
        run: echo never
      - if: always()
        shell: show {0}
        env:
          Path: C:\stand-ins\show
        run: echo never
