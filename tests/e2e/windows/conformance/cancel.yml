# A cancelled step gets Ctrl-C, and so does its child. Steps that always run then do.
# mark: short
# cancel-after: waiting
# log: interrupted
on: push
jobs:
  test:
    runs-on: [self-hosted, Windows, X64]
    defaults:
      run:
        shell: python
    steps:
      - name: Wait
        run: |
          import subprocess, sys
          script = """
          import time
          try:
              print("waiting", flush=True)
              for _ in range(1000):
                  time.sleep(0.1)
          except KeyboardInterrupt:
              print("the child was interrupted")
          """
          child = subprocess.Popen([sys.executable, "-c", script], stdout=sys.stdout)
          try:
              child.wait()
          except KeyboardInterrupt:
              child.wait()
              print("interrupted")
      - run: print("never")
      - if: cancelled()
        run: print("${{ job.status }}")
        name: Tidy
