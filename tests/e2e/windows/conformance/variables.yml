# The runner's context, and the default variables that depend on the system.
# mark: short
# log: Windows X64 judged self-hosted
on: push
jobs:
  test:
    runs-on: [self-hosted, Windows, X64]
    defaults:
      run:
        shell: cmd
    steps:
      - run: |
          echo ${{ runner.os }} ${{ runner.arch }} ${{ runner.name }} ${{ runner.environment }}
          echo ${{ runner.temp }} ${{ runner.tool_cache }} ${{ runner.workspace }} ${{ github.workspace }}
          echo %RUNNER_OS% %RUNNER_ARCH% %CI% %GITHUB_ACTIONS% %OS% %SystemRoot% %ComSpec%
          cd
      - shell: python
        run: |
          import os
          for name in "WORKSPACE EVENT_PATH ENV OUTPUT PATH STATE STEP_SUMMARY".split():
              path = os.environ[f"GITHUB_{name}"]
              print(name, os.path.exists(path), path == os.path.abspath(path))
          for name in "RUNNER_TEMP RUNNER_TOOL_CACHE RUNNER_WORKSPACE TEMP TMP USERPROFILE APPDATA LOCALAPPDATA ProgramData".split():
              path = os.environ[name]
              print(name, os.path.isdir(path), path == os.path.abspath(path))
          print("HOME" in os.environ, os.environ["PATHEXT"].lower())
