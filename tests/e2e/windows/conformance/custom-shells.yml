# What follows a custom shell's name is its command line, as it was written.
# log: show.exe was given: .*--script=.*
on: push
jobs:
  test:
    runs-on: [self-hosted, Windows, X64]
    steps:
      - shell: cmd
        run: |
          echo C:\stand-ins\show>>"%GITHUB_PATH%"
      - shell: show  --script={0}   "two  words" 'single quotes' back\slash\ "q\"q" a&b %OS% größe
        run: text
      - shell: show {0} {0} {{braces}}
        run: twice
      - name: A full path has no wrapper and no extension
        shell: C:\stand-ins\cmd\cmd.exe {0}
        run: bare
      - shell: C:/stand-ins/show/show.exe {0}
        run: slashes
      - shell: python -u {0} extra
        run: import sys; print(sys.argv[0][-3:], sys.argv[1:])
      - shell: show
        run: no placeholder
