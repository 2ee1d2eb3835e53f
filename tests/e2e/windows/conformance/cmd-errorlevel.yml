# cmd goes on after a failure, and the last errorlevel is the step's exit code.
# log: went on after 4
on: push
jobs:
  test:
    runs-on: [self-hosted, Windows, X64]
    defaults:
      run:
        shell: cmd
    steps:
      - run: |
          cmd /c exit 4
          echo went on after %errorlevel%
          cmd /c exit 0
      - run: |
          echo the last program fails
          cmd /c exit 6
      - if: always()
        run: |
          echo before
          exit /b 300
          echo never
      - id: tolerated
        if: always()
        continue-on-error: true
        run: exit 2
      - if: always()
        run: echo ${{ steps.tolerated.outcome }} ${{ steps.tolerated.conclusion }}
