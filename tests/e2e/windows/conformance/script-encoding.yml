# A script is UTF-8 with no BOM. Each LF becomes CRLF, once, and a lone CR stays.
# log: script: b'lf\\r\\ncrlf\\r\\ncr\\rend.*
on: push
jobs:
  test:
    runs-on: [self-hosted, Windows, X64]
    steps:
      - shell: cmd
        run: |
          echo C:\stand-ins\show>>"%GITHUB_PATH%"
      - name: Line ends
        shell: show {0}
        run: "lf\ncrlf\r\ncr\rend\n\n"
      - name: Text
        shell: show {0}
        run: "é ✓ 日本語 🦅\ttab"
