# Variables and the env context ignore letter case.
# mark: short
# log: step step step step
on: push
jobs:
  test:
    runs-on: [self-hosted, Windows, X64]
    defaults:
      run:
        shell: cmd
    env:
      Greeting: job
    steps:
      - env:
          GREETING: step
        run: |
          echo %greeting% %GREETING% ${{ env.greeting }} ${{ env['Greeting'] }}
          set greeting
          echo gREETING=file>>"%GITHUB_ENV%"
          echo fresh=one>>"%GITHUB_ENV%"
          echo FRESH=two>>"%GITHUB_ENV%"
      - if: env.FrEsH == 'two'
        run: |
          echo ${{ env.GREETING }} ${{ env.Fresh }}
          set greeting
          set fresh
      - name: Over a variable of the system, and one of the runner
        env:
          os: mine
          github_job: mine
        run: |
          set os
          echo %GITHUB_JOB%
