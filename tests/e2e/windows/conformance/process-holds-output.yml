# A process that keeps a step's output open holds the step up for five seconds, and is then ended.
# log: the child is gone
on: push
jobs:
  test:
    runs-on: [self-hosted, Windows, X64]
    defaults:
      run:
        shell: python
    steps:
      - name: Leave a child
        run: |
          import os, pathlib, subprocess, sys, time
          pulse = pathlib.Path(os.environ["RUNNER_TOOL_CACHE"], "holder")
          pulse.write_text("")
          script = """
          import ctypes, sys, time
          ctypes.windll.kernel32.SetConsoleCtrlHandler(None, True)
          for _ in range(1200):
              with open(sys.argv[1], "a") as file:
                  file.write(".")
              time.sleep(0.1)
          """
          subprocess.Popen([sys.executable, "-c", script, pulse], stdout=sys.stdout, stderr=sys.stderr)
          while not pulse.stat().st_size:
              time.sleep(0.1)
      - name: Look
        run: |
          import os, pathlib, time
          pulse = pathlib.Path(os.environ["RUNNER_TOOL_CACHE"], "holder")
          before = pulse.stat().st_size
          time.sleep(1.5)
          print("the child", "lives" if pulse.stat().st_size > before else "is gone")
