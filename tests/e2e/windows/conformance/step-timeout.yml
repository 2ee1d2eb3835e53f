# A step that runs out of time fails, and the job goes on. This takes a minute.
# log: after failure
on: push
jobs:
  test:
    runs-on: [self-hosted, Windows, X64]
    defaults:
      run:
        shell: python
    steps:
      - name: Sleep
        id: sleep
        timeout-minutes: 1
        run: |
          import time
          try:
              print("sleeping", flush=True)
              time.sleep(100)
          except KeyboardInterrupt:
              print("interrupted")
      - name: After
        if: failure()
        run: print("after ${{ steps.sleep.outcome }}")
