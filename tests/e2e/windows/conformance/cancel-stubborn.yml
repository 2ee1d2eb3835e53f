# A step that ignores Ctrl-C is ended anyway, with its child.
# last: under Wine the official worker hangs after its own Ctrl-Break, and the runner takes no job for five minutes
# cancel-after: waiting
# log: the child is gone
on: push
jobs:
  test:
    runs-on: [self-hosted, Windows, X64]
    defaults:
      run:
        shell: python
    steps:
      - name: Ignore Ctrl-C
        run: |
          import os, pathlib, subprocess, sys, time
          pulse = pathlib.Path(os.environ["RUNNER_TOOL_CACHE"], "stubborn")
          pulse.write_text("")
          script = """
          import ctypes, sys, time
          ctypes.windll.kernel32.SetConsoleCtrlHandler(None, True)
          for _ in range(1200):
              with open(sys.argv[1], "a") as file:
                  file.write(".")
              time.sleep(0.1)
          """
          subprocess.Popen([sys.executable, "-c", script, pulse])
          while not pulse.stat().st_size:
              time.sleep(0.1)
          import signal
          signal.signal(signal.SIGINT, signal.SIG_IGN)
          print("waiting", flush=True)
          time.sleep(120)
      - name: Look
        if: always()
        run: |
          import os, pathlib, time
          pulse = pathlib.Path(os.environ["RUNNER_TOOL_CACHE"], "stubborn")
          before = pulse.stat().st_size
          time.sleep(1.5)
          print("the child", "lives" if pulse.stat().st_size > before else "is gone")
