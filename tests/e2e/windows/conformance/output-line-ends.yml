# Output may end its lines in CRLF, LF or CR, and need not be valid UTF-8.
# log: last with no end
on: push
jobs:
  test:
    runs-on: [self-hosted, Windows, X64]
    defaults:
      run:
        shell: python
    steps:
      - run: |
          import sys
          sys.stdout.buffer.write(b"crlf\r\nlf\ncr\rempty next\r\n\r\ndoubled\r\r\nlatin-1 \xe9!\r\n")
          sys.stdout.buffer.write(b"::group::folded\r\n::warning title=Title::with CRLF\r\n::endgroup::\r\nlast with no end")
      - name: CR and LF in separate writes
        run: |
          import os, time
          os.write(1, b"one\r")
          time.sleep(0.3)
          os.write(1, b"\ntwo\r\n")
