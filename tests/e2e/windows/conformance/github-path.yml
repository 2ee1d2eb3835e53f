# GITHUB_PATH puts folders first on Path, newest first and each once.
# log: second ran
on: push
jobs:
  test:
    runs-on: [self-hosted, Windows, X64]
    defaults:
      run:
        shell: cmd
    env:
      PYTHONUTF8: 1
    steps:
      - run: |
          mkdir "%RUNNER_TEMP%\first" "%RUNNER_TEMP%\second one"
          echo @echo first ran>"%RUNNER_TEMP%\first\which.cmd"
          echo @echo second ran>"%RUNNER_TEMP%\second one\which.cmd"
          echo %RUNNER_TEMP%\first>>"%GITHUB_PATH%"
          echo C:/with/slashes>>"%GITHUB_PATH%"
          echo %RUNNER_TEMP%\second one>>"%GITHUB_PATH%"
      - run: |
          call which
          echo %RUNNER_TEMP%\first>>"%GITHUB_PATH%"
      - run: call which
      - shell: python
        run: import os; print(*os.environ["PATH"].split(";")[:3], sep="\n")
      - name: A step's own path, in another letter case
        env:
          pAtH: C:\own
        run: echo %PATH%
