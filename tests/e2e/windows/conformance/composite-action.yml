# A composite action from a folder of a zip, and the spelling of its path.
# log: hello world
on: push
jobs:
  test:
    runs-on: [self-hosted, Windows, X64]
    steps:
      - id: greet
        uses: acme/toolbox/inner/greet@v1
        with:
          who: world
      - name: Its output
        shell: cmd
        run: echo ${{ steps.greet.outputs.greeting }}
