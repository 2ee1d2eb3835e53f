# An exit code has 32 bits, and is shown with a sign.
# log: ##\[error\]Process completed with exit code -1073741819\.
on: push
jobs:
  test:
    runs-on: [self-hosted, Windows, X64]
    defaults:
      run:
        shell: python
    steps:
      - run: import os; os._exit(256)
      - if: always()
        run: import os; os._exit(-1073741819)
      - if: always()
        run: import os; os._exit(259)
      - if: always()
        uses: acme/echo@v1
        with:
          text: failing
          exit code: 512
