# A JavaScript action from a zip, with all three stages and their state.
# mark: short
# log: hello wörld ✓, after première
on: push
jobs:
  test:
    runs-on: [self-hosted, Windows, X64]
    outputs:
      greeting: ${{ steps.greet.outputs.greeting }}
    steps:
      - id: greet
        uses: acme/stages@v1
