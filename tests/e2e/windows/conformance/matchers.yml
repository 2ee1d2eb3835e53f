# A matcher's file may be a Windows path. The annotation has it with slashes, from the top of the repository.
# log: ##\[warning\]src\\Main.c.*
on: push
jobs:
  test:
    runs-on: [self-hosted, Windows, X64]
    defaults:
      run:
        shell: cmd
    steps:
      - uses: acme/files@v1
      - run: echo ::add-matcher::%GITHUB_WORKSPACE%\matcher.json
      - run: |
          echo src\Main.c(1,2): warning C4100: relative
          echo %CD%\src\deep\util.c(3,4): error C2065: absolute
          echo %CD%/src/deep/../Main.c(5,6): warning C4100: mixed
          echo SRC\MAIN.C(7,8): warning C4100: other letter case
          echo util.c(9,10): warning C4100: beside its project [%CD%\src\deep\app.vcxproj]
          echo C:\windows\win.ini(13,14): warning C4100: outside
          echo src\gone.c(15,16): error C2065: missing
      - shell: python
        env:
          PYTHONUTF8: 1
        run: |
          print(r"two words\größe 日本\note.txt(11,12): warning C4100: non-ASCII")
      - run: |
          echo ::remove-matcher owner=msvc::
          echo src\Main.c(1,2): error C4100: no longer matched
          echo ::notice file=src\Main.c,line=3::by a command
          echo ::notice file=%CD%\src\Main.c,line=4::by a command, absolute
