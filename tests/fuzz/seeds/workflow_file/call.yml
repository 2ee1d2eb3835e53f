on:
  push:
  workflow_call:
    inputs: {x: {type: boolean, required: false}}
    secrets: {key: {required: false}}
    outputs: {o: {value: "${{ jobs.a.outputs.o }}"}}
jobs:
  a:
    uses: acme/flows/.github/workflows/b.yml@v1
    with: {x: true}
    secrets: inherit
