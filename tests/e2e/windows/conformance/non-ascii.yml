# The console's code page is UTF-8 for every step, even after one has changed it. Wine's cmd reads a script in
# the OEM code page whatever the console's is, so its text comes from a variable.
# log: arguments: \[größe\] \[日本 語\]
on: push
jobs:
  test:
    runs-on: [self-hosted, Windows, X64]
    defaults:
      run:
        shell: cmd
    env:
      WORD: é 日本語
      naïve: ü 🦅
    steps:
      - run: |
          echo %WORD%
          C:\stand-ins\show\show.exe "%WORD%"
      - shell: pwsh
        run: C:\stand-ins\show\show.exe größe "日本 語"
      - shell: python
        run: |
          import ctypes, os
          console = ctypes.windll.kernel32
          print(console.GetConsoleCP(), console.GetConsoleOutputCP(), ascii(os.environ["NAÏVE"]))
          console.SetConsoleCP(437)
          console.SetConsoleOutputCP(437)
      - shell: python
        run: |
          import ctypes, sys
          console = ctypes.windll.kernel32
          sys.stdout.buffer.write(f"{console.GetConsoleCP()} {console.GetConsoleOutputCP()} é 🦅\n".encode())
