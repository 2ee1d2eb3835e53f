# A summary may have CRLF, LF, a BOM or UTF-16, and is masked.
# secret: KEY=hunter2-secret
# log: written
on: push
jobs:
  test:
    runs-on: [self-hosted, Windows, X64]
    defaults:
      run:
        shell: python
    steps:
      - env:
          KEY: ${{ secrets.KEY }}
        run: |
          import os
          with open(os.environ["GITHUB_STEP_SUMMARY"], "wb") as file:
              file.write(f"# Größe\r\nlf\nkey {os.environ['KEY']}".encode("utf-8-sig"))
          print("written")
      - run: |
          import os
          with open(os.environ["GITHUB_STEP_SUMMARY"], "wb") as file:
              file.write("# Wide ✓\r\n".encode("utf-16"))
