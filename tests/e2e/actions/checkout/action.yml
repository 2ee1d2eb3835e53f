name: Checkout
description: Uses git as actions/checkout does, which is in no package registry.
inputs:
  token:
    description: For the server
    default: ${{ github.token }}
  path:
    description: Where the repository goes
  fetch-depth:
    description: How many commits; 0 for all
    default: '1'
  sparse-checkout:
    description: Not used here
runs:
  using: node20
  main: main.cjs
