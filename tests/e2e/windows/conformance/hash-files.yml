# hashFiles takes both separators, ignores letter case, and hashes files in the order in which Windows lists them.
# log: slashes [0-9a-f]{64}
on: push
jobs:
  test:
    runs-on: [self-hosted, Windows, X64]
    defaults:
      run:
        shell: cmd
    steps:
      - uses: acme/files@v1
      - name: Separators and letter case
        run: |
          echo slashes ${{ hashFiles('src/deep/*.c') }}
          echo backslashes ${{ hashFiles('src\deep\*.c') }}
          echo capitals ${{ hashFiles('SRC/**/UTIL.C') }}
          echo absolute ${{ hashFiles(format('{0}\src/deep\util.c', github.workspace)) }}
      - name: Sets of files
        run: |
          echo all ${{ hashFiles('src/**') }}
          echo excluded ${{ hashFiles('src\**', '!**\main.c') }}
          echo non-ASCII ${{ hashFiles('two words\GRÖßE*\*') }}
          echo outside [${{ hashFiles('C:\windows\win.ini') }}]
