# The next job has an empty temp folder, whatever was left in it.
# log: left: \[\]
on: push
jobs:
  test:
    runs-on: [self-hosted, Windows, X64]
    defaults:
      run:
        shell: cmd
    steps:
      - run: |
          mkdir "%RUNNER_TEMP%\left\two words"
          echo text>"%RUNNER_TEMP%\left\two words\read-only.txt"
          echo text>"%RUNNER_TEMP%\left-hidden.txt"
          attrib +r "%RUNNER_TEMP%\left\two words\read-only.txt"
          attrib +r +h +s "%RUNNER_TEMP%\left-hidden.txt"
      - shell: python
        run: |
          import os
          print("writable:", os.access(os.environ["RUNNER_TEMP"] + r"\left\two words\read-only.txt", os.W_OK))
  later:
    needs: test
    runs-on: Windows
    steps:
      - shell: python
        run: |
          import os
          print("left:", [name for name in os.listdir(os.environ["RUNNER_TEMP"]) if name.startswith("left")])
