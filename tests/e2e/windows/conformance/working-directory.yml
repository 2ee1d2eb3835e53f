# A working directory may have either separator, a drive letter, spaces and non-ASCII text.
# log: <workspace>\\two words\\größe 日本
on: push
jobs:
  test:
    runs-on: [self-hosted, Windows, X64]
    defaults:
      run:
        shell: cmd
        working-directory: src
    steps:
      - uses: acme/files@v1
      - run: cd
      - {run: cd, working-directory: 'src\deep'}
      - {run: cd, working-directory: ./src/deep/}
      - {run: cd, working-directory: 'two words/größe 日本'}
      - {run: cd, working-directory: '${{ github.workspace }}/src\deep\..'}
      - {run: cd, working-directory: 'C:\windows'}
      - {run: cd, working-directory: 'C:/windows/system32'}
      - {run: type util.c, working-directory: 'SRC\DEEP'}
