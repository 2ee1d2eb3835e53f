# A working directory that is missing fails the step.
# log: ##\[error\]An error occurred trying to start process .*
on: push
jobs:
  test:
    runs-on: [self-hosted, Windows, X64]
    defaults:
      run:
        shell: cmd
    steps:
      - run: echo never
        working-directory: no/such\folder
