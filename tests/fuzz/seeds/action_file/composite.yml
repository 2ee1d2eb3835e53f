name: a
inputs: {x: {default: "${{ github.ref }}", required: true, deprecationMessage: old}}
outputs: {o: {value: "${{ steps.s.outputs.o }}"}}
runs:
  using: composite
  steps:
    - {id: s, run: "echo ${{ inputs.x }}", shell: bash, if: always(), env: {A: b}}
    - {uses: acme/b@v1, with: {y: 1}}
