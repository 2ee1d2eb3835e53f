# Command files may have CRLF. A heredoc keeps the line ends inside it.
# mark: short
# log: \['plain', 'one\\r\\ntwo', .*
on: push
jobs:
  test:
    runs-on: [self-hosted, Windows, X64]
    defaults:
      run:
        shell: python
    outputs:
      plain: ${{ steps.write.outputs.plain }}
      doc: ${{ steps.write.outputs.doc }}
      mixed: ${{ steps.write.outputs.mixed }}
      spaced: ${{ steps.cmd.outputs.spaced }}
    steps:
      - id: write
        run: |
          import os
          text = b"PLAIN=plain\r\n\r\nDOC<<END\r\none\r\ntwo\r\nEND\r\nMIXED<<END\none\r\ntwo\nEND\r\nNONE<<END\r\nEND\r\nCR=a\rb\r\n"
          for name in "GITHUB_ENV", "GITHUB_OUTPUT":
              with open(os.environ[name], "wb") as file:
                  file.write(text)
      - run: |
          import os
          print([os.environ.get(name) for name in ("PLAIN", "DOC", "MIXED", "NONE", "CR")])
      - id: cmd
        shell: cmd
        run: echo spaced=value >> "%GITHUB_OUTPUT%"
      - name: A heredoc with no end
        run: |
          import os
          with open(os.environ["GITHUB_OUTPUT"], "wb") as file:
              file.write(b"DOC<<END\r\none\r\nEND \r\n")
