# A script's text reaches cmd as it was written, with delayed expansion off and echo off.
# log: "a & b \| c"
on: push
jobs:
  test:
    runs-on: [self-hosted, Windows, X64]
    defaults:
      run:
        shell: cmd
    steps:
      - run: |
          echo "a & b | c"
          echo a ^& b ^| c ^^ 100%%
          set WORD=late
          echo !WORD! %WORD% %~x0
          for %%i in (one "two words") do echo [%%~i]
          C:\stand-ins\show\show.exe "two words" "quote\"inside" "slash\\" ""
          call :label argument
          exit /b
          :label
          echo label got %1
